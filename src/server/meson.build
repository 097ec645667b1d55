page_files = custom_target(
  'files.c',
  input: [web_html, web_js, web_css],
  output: 'files.c',
  command: [
    find_program('python3'), meson.project_source_root() / 'tools/embed.py', '@OUTPUT@',
    'wkl_page_html', '@INPUT0@', 'wkl_page_script', '@INPUT1@', 'wkl_page_style', '@INPUT2@',
  ],
  depend_files: files('../../tools/embed.py'),
)

server_sources = [page_files] + files(
  'arrows.c',
  'bars.c',
  'groups.c',
  'http.c',
  'json.c',
  'moment.c',
  'overview.c',
  'page.c',
  'parts_sink.c',
  'paths.c',
  'query.c',
  'queues.c',
  'reports.c',
  'reread.c',
  'rows.c',
  'scatter.c',
  'summary.c',
  'summary_file.c',
  'summary_rows.c',
  'tracks.c',
  'viewer.c',
)
