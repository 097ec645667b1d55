/*
 * The tracepoints that have a message of their own in Perfetto's schema, which a trace does not
 * describe. The numbers are those of FtraceEvent's fields.
 */

#include "readers/perfetto/trace.h"

#define WAKEUP " s:comm i:pid i:prio i:success i:target_cpu"
#define CLOCK " s:name u:state u:cpu_id"
#define BIO " d:dev u:sector u:nr_sector s:rwbs s:comm"
#define REQUEST " d:dev u:sector u:nr_sector u:bytes s:rwbs s:comm s:cmd"
#define ENDED_REQUEST " d:dev u:sector u:nr_sector i:errors s:rwbs s:cmd"
#define BLOCK_IO " d:dev u:sector u:nr_sector u:bytes u:ioprio s:rwbs s:comm s:cmd"
#define FENCE " u:context s:driver u:seqno s:timeline"
#define TASK " s:comm i:pid i:prio"
#define CGROUP_TASK " i:dst_root i:dst_id i:pid s:comm s:cname i:dst_level s:dst_path"

/*
 * Each line has tracepoints with consecutive numbers, separated by commas. After a name come its
 * fields, from number 1 on, each with the letter of its enum wkl_pft_kind.
 */
static const struct {
	uint32_t first;
	const char *entries;
} lines[] = {
	{ 3, "print x:ip s:buf,sched_switch" },
	{ 11,
	  "cpu_frequency u:state u:cpu_id,cpu_frequency_limits u:min_freq u:max_freq u:cpu_id" },
	{ 13, "cpu_idle u:state u:cpu_id" },
	{ 14, "clock_enable" CLOCK ",clock_disable" CLOCK ",clock_set_rate" CLOCK },
	{ 17, "sched_wakeup" WAKEUP ",sched_blocked_reason i:pid k:caller u:io_wait" },
	{ 19, "sched_cpu_hotplug i:affected_cpu i:error i:status,sched_waking" },
	{ 21, "ipi_entry s:reason,ipi_exit s:reason,ipi_raise u:target_cpus s:reason" },
	{ 24, "softirq_entry u:vec,softirq_exit u:vec,softirq_raise u:vec" },
	{ 27, "i2c_read,i2c_write,i2c_result,i2c_reply,smbus_read,smbus_write,smbus_result" },
	{ 34, "smbus_reply,lowmemory_kill s:comm i:pid i:pagecache_size i:pagecache_limit i:free" },
	{ 36, "irq_handler_entry i:irq s:name x:handler,irq_handler_exit i:irq i:ret" },
	{ 38, "sync_pt s:timeline s:value,sync_timeline s:name s:value" },
	{ 40, "sync_wait s:name i:status u:begin" },
	{ 41, "ext4_da_write_begin d:dev u:ino i:pos u:len u:flags" },
	{ 42, "ext4_da_write_end d:dev u:ino i:pos u:len u:copied" },
	{ 43, "ext4_sync_file_enter d:dev u:ino u:parent i:datasync" },
	{ 44, "ext4_sync_file_exit d:dev u:ino i:ret,block_rq_issue" REQUEST },
	{ 46, "mm_vmscan_direct_reclaim_begin i:order i:may_writepage x:gfp_flags" },
	{ 47, "mm_vmscan_direct_reclaim_end u:nr_reclaimed" },
	{ 48, "mm_vmscan_kswapd_wake i:nid i:order i:zid,mm_vmscan_kswapd_sleep i:nid" },
	{ 50, "binder_transaction i:debug_id i:target_node i:to_proc i:to_thread i:reply u:code "
	      "x:flags" },
	{ 51, "binder_transaction_received i:debug_id" },
	{ 52, "binder_set_priority i:proc i:thread u:old_prio u:new_prio u:desired_prio" },
	{ 53, "binder_lock s:tag,binder_locked s:tag,binder_unlock s:tag" },
	{ 56, "workqueue_activate_work x:work,workqueue_execute_end x:work k:function" },
	{ 58, "workqueue_execute_start x:work k:function" },
	{ 59, "workqueue_queue_work x:work k:function x:workqueue u:req_cpu u:cpu" },
	{ 60,
	  "regulator_disable s:name,regulator_disable_complete s:name,regulator_enable s:name" },
	{ 63, "regulator_enable_complete s:name,regulator_enable_delay s:name" },
	{ 65, "regulator_set_voltage s:name i:min i:max" },
	{ 66, "regulator_set_voltage_complete s:name u:val,cgroup_attach_task" CGROUP_TASK },
	{ 68, "cgroup_mkdir i:root i:id s:cname i:level s:path" },
	{ 69, "cgroup_remount i:root u:ss_mask s:name" },
	{ 70, "cgroup_rmdir i:root i:id s:cname i:level s:path" },
	{ 71, "cgroup_transfer_tasks" CGROUP_TASK ",cgroup_destroy_root,cgroup_release" },
	{ 74, "cgroup_rename,cgroup_setup_root" },
	{ 97,
	  "mm_filemap_add_to_page_cache,mm_filemap_delete_from_page_cache,mm_compaction_begin" },
	{ 100, "mm_compaction_defer_compaction,mm_compaction_deferred,mm_compaction_defer_reset" },
	{ 103, "mm_compaction_end,mm_compaction_finished,mm_compaction_isolate_freepages" },
	{ 106, "mm_compaction_isolate_migratepages,mm_compaction_kcompactd_sleep" },
	{ 108, "mm_compaction_kcompactd_wake,mm_compaction_migratepages,mm_compaction_suitable" },
	{ 111, "mm_compaction_try_to_compact_pages,mm_compaction_wakeup_kcompactd" },
	{ 113, "suspend_resume s:action i:val u:start,sched_wakeup_new" WAKEUP },
	{ 115, "block_bio_backmerge" BIO ",block_bio_bounce" BIO },
	{ 117, "block_bio_complete d:dev u:sector u:nr_sector i:error s:rwbs" },
	{ 118, "block_bio_frontmerge" BIO ",block_bio_queue" BIO },
	{ 120, "block_bio_remap d:dev u:sector u:nr_sector d:old_dev u:old_sector s:rwbs" },
	{ 121, "block_dirty_buffer d:dev u:sector u:size,block_getrq" BIO ",block_plug s:comm" },
	{ 124, "block_rq_abort" ENDED_REQUEST ",block_rq_complete" ENDED_REQUEST " i:error" },
	{ 126, "block_rq_insert" REQUEST },
	{ 128,
	  "block_rq_remap d:dev u:sector u:nr_sector d:old_dev u:old_sector u:nr_bios s:rwbs" },
	{ 129, "block_rq_requeue" ENDED_REQUEST ",block_sleeprq" BIO },
	{ 131, "block_split d:dev u:sector u:new_sector s:rwbs s:comm" },
	{ 132, "block_touch_buffer d:dev u:sector u:size,block_unplug i:nr_rq s:comm" },
	{ 134, "ext4_alloc_da_blocks,ext4_allocate_blocks,ext4_allocate_inode" },
	{ 137, "ext4_begin_ordered_truncate,ext4_collapse_range,ext4_da_release_space" },
	{ 140, "ext4_da_reserve_space,ext4_da_update_reserve_space,ext4_da_write_pages" },
	{ 143, "ext4_da_write_pages_extent,ext4_direct_IO_enter,ext4_direct_IO_exit" },
	{ 146, "ext4_discard_blocks,ext4_discard_preallocations,ext4_drop_inode" },
	{ 149, "ext4_es_cache_extent,ext4_es_find_delayed_extent_range_enter" },
	{ 151, "ext4_es_find_delayed_extent_range_exit,ext4_es_insert_extent" },
	{ 153, "ext4_es_lookup_extent_enter,ext4_es_lookup_extent_exit,ext4_es_remove_extent" },
	{ 156, "ext4_es_shrink,ext4_es_shrink_count,ext4_es_shrink_scan_enter" },
	{ 159, "ext4_es_shrink_scan_exit,ext4_evict_inode,ext4_ext_convert_to_initialized_enter" },
	{ 162, "ext4_ext_convert_to_initialized_fastpath,ext4_ext_handle_unwritten_extents" },
	{ 164, "ext4_ext_in_cache,ext4_ext_load_extent,ext4_ext_map_blocks_enter" },
	{ 167, "ext4_ext_map_blocks_exit,ext4_ext_put_in_cache,ext4_ext_remove_space" },
	{ 170, "ext4_ext_remove_space_done,ext4_ext_rm_idx,ext4_ext_rm_leaf,ext4_ext_show_extent" },
	{ 174, "ext4_fallocate_enter,ext4_fallocate_exit,ext4_find_delalloc_range,ext4_forget" },
	{ 178, "ext4_free_blocks,ext4_free_inode,ext4_get_implied_cluster_alloc_exit" },
	{ 181, "ext4_get_reserved_cluster_alloc,ext4_ind_map_blocks_enter" },
	{ 183,
	  "ext4_ind_map_blocks_exit,ext4_insert_range,ext4_invalidatepage,ext4_journal_start" },
	{ 187, "ext4_journal_start_reserved,ext4_journalled_invalidatepage" },
	{ 189, "ext4_journalled_write_end,ext4_load_inode,ext4_load_inode_bitmap" },
	{ 192, "ext4_mark_inode_dirty,ext4_mb_bitmap_load,ext4_mb_buddy_bitmap_load" },
	{ 195, "ext4_mb_discard_preallocations,ext4_mb_new_group_pa,ext4_mb_new_inode_pa" },
	{ 198, "ext4_mb_release_group_pa,ext4_mb_release_inode_pa,ext4_mballoc_alloc" },
	{ 201, "ext4_mballoc_discard,ext4_mballoc_free,ext4_mballoc_prealloc" },
	{ 204, "ext4_other_inode_update_time,ext4_punch_hole,ext4_read_block_bitmap_load" },
	{ 207, "ext4_readpage,ext4_releasepage,ext4_remove_blocks,ext4_request_blocks" },
	{ 211, "ext4_request_inode,ext4_sync_fs,ext4_trim_all_free,ext4_trim_extent" },
	{ 215, "ext4_truncate_enter,ext4_truncate_exit,ext4_unlink_enter,ext4_unlink_exit" },
	{ 219, "ext4_write_begin" },
	{ 230, "ext4_write_end,ext4_writepage,ext4_writepages,ext4_writepages_result" },
	{ 234, "ext4_zero_range,task_newtask i:pid s:comm x:clone_flags i:oom_score_adj" },
	{ 236, "task_rename i:pid s:oldcomm s:newcomm i:oom_score_adj" },
	{ 237, "sched_process_exec s:filename i:pid i:old_pid" },
	{ 238, "sched_process_exit s:comm i:pid i:tgid i:prio" },
	{ 239, "sched_process_fork s:parent_comm i:parent_pid s:child_comm i:child_pid" },
	{ 240, "sched_process_free" TASK ",sched_process_hang s:comm i:pid" },
	{ 242, "sched_process_wait" TASK ",f2fs_do_submit_bio,f2fs_evict_inode,f2fs_fallocate" },
	{ 246, "f2fs_get_data_block,f2fs_get_victim,f2fs_iget,f2fs_iget_exit,f2fs_new_inode" },
	{ 251, "f2fs_readpage,f2fs_reserve_new_block,f2fs_set_page_dirty,f2fs_submit_write_page" },
	{ 255, "f2fs_sync_file_enter,f2fs_sync_file_exit,f2fs_sync_fs,f2fs_truncate" },
	{ 259, "f2fs_truncate_blocks_enter,f2fs_truncate_blocks_exit" },
	{ 261, "f2fs_truncate_data_blocks_range,f2fs_truncate_inode_blocks_enter" },
	{ 263, "f2fs_truncate_inode_blocks_exit,f2fs_truncate_node,f2fs_truncate_nodes_enter" },
	{ 266, "f2fs_truncate_nodes_exit,f2fs_truncate_partial_nodes,f2fs_unlink_enter" },
	{ 269, "f2fs_unlink_exit,f2fs_vm_page_mkwrite,f2fs_write_begin,f2fs_write_checkpoint" },
	{ 273, "f2fs_write_end" },
	{ 298,
	  "kfree,kmalloc,kmalloc_node,kmem_cache_alloc,kmem_cache_alloc_node,kmem_cache_free" },
	{ 304, "migrate_pages_end,migrate_pages_start,migrate_retry,mm_page_alloc" },
	{ 308,
	  "mm_page_alloc_extfrag,mm_page_alloc_zone_locked,mm_page_free,mm_page_free_batched" },
	{ 312, "mm_page_pcpu_drain,rss_stat,ion_heap_shrink,ion_heap_grow,fence_init" },
	{ 317, "fence_destroy,fence_enable_signal,fence_signaled,clk_enable,clk_disable" },
	{ 322, "clk_set_rate,binder_transaction_alloc_buf,signal_deliver i:code x:sa_flags i:sig" },
	{ 325, "signal_generate i:code s:comm i:group i:pid i:result i:sig,oom_score_adj_update" },
	{ 328, "mm_event_record,sys_enter i:id,sys_exit i:id i:ret,zero" },
	{ 332, "gpu_frequency u:gpu_id u:state,sde_tracing_mark_write,mark_victim,ion_stat" },
	{ 336, "ion_buffer_create,ion_buffer_destroy,scm_call_start,scm_call_end,gpu_mem_total" },
	{ 341, "thermal_temperature,cdev_update,cpuhp_exit,cpuhp_multi_enter,cpuhp_enter" },
	{ 346, "cpuhp_latency,fastrpc_dma_stat,dpu_tracing_mark_write,g2d_tracing_mark_write" },
	{ 350, "mali_tracing_mark_write,dma_heap_stat,cpuhp_pause" },
	{ 353, "sched_pi_setprio s:comm i:newprio i:oldprio i:pid" },
	{ 359, "rss_stat_throttled,netif_receive_skb u:len s:name x:skbaddr,net_dev_xmit" },
	{ 362, "inet_sock_set_state x:daddr u:dport u:family i:newstate i:oldstate u:protocol "
	       "x:saddr x:skaddr u:sport" },
	{ 363, "tcp_retransmit_skb,cros_ec_sensorhub_data,napi_gro_receive_entry" },
	{ 366, "napi_gro_receive_exit,kfree_skb" },
	{ 376, "kvm_entry,kvm_exit" },
	{ 399, "kvm_userspace_exit,kvm_vcpu_wakeup" },
	{ 404, "wakeup_source_activate s:name u:state,wakeup_source_deactivate s:name u:state" },
	{ 406, "ufshcd_command,ufshcd_clk_gating,console,drm_vblank_event" },
	{ 410, "drm_vblank_event_delivered,drm_sched_job,drm_run_job,drm_sched_process_job" },
	{ 414, "dma_fence_init" FENCE ",dma_fence_emit" FENCE ",dma_fence_signaled" FENCE },
	{ 417, "dma_fence_wait_start" FENCE ",dma_fence_wait_end" FENCE },
	{ 419, "f2fs_iostat,f2fs_iostat_latency,sched_cpu_util_cfs,v4l2_qbuf,v4l2_dqbuf" },
	{ 431, "android_fs_dataread_end,android_fs_dataread_start,android_fs_datawrite_end" },
	{ 434, "android_fs_datawrite_start,android_fs_fsync_end,android_fs_fsync_start" },
	{ 437, "funcgraph_entry,funcgraph_exit" },
	{ 443, "mm_shrink_slab_start,mm_shrink_slab_end" },
	{ 465, "cma_alloc_start,cma_alloc_info" },
	{ 481, "suspend_resume_minimal" },
	{ 484, "samsung_tracing_mark_write,binder_command,binder_return,sched_switch_with_ctrs" },
	{ 488, "gpu_work_period,rpm_status,panel_write_generic" },
	{ 491, "sched_migrate_task" TASK " i:orig_cpu i:dest_cpu i:running u:load" },
	{ 495, "f2fs_background_gc,f2fs_gc_begin,f2fs_gc_end" },
	{ 504, "device_pm_callback_start s:device s:driver s:parent s:pm_ops i:event" },
	{ 505, "device_pm_callback_end s:device s:driver i:error" },
	{ 540, "sched_wakeup_task_attr i:pid x:cpu_affinity u:task_util u:uclamp_min u:vruntime" },
	{ 541, "devfreq_frequency,kprobe_event,param_set_value_cpm,do_sys_open,open_exec" },
	{ 546, "block_io_start" BLOCK_IO ",block_io_done" BLOCK_IO },
	{ 551, "hrtimer_start x:hrtimer k:function i:expires i:softexpires u:mode" },
	{ 552, "hrtimer_cancel x:hrtimer,hrtimer_expire_entry x:hrtimer i:now k:function" },
	{ 554, "hrtimer_expire_exit x:hrtimer" },
	{ 555, "timer_start x:timer k:function u:expires u:now u:deferrable x:flags "
	       "u:bucket_expiry" },
	{ 556, "timer_cancel x:timer,timer_expire_entry x:timer u:now k:function u:baseclk" },
	{ 558, "timer_expire_exit x:timer,local_timer_entry i:vector,local_timer_exit i:vector" },
	{ 591, "drm_sched_job_add_dep,drm_sched_job_done,drm_sched_job_queue,drm_sched_job_run" },
};

char *wkl_pft_look_up(uint32_t id)
{
	size_t after = wkl_count_before(lines, G_N_ELEMENTS(lines), first, (uint64_t)id + 1);

	if (!after)
		return NULL;

	g_auto(GStrv) entries = g_strsplit(lines[after - 1].entries, ",", 0);
	uint32_t place = id - lines[after - 1].first;

	return place < g_strv_length(entries) ? g_strdup(entries[place]) : NULL;
}
