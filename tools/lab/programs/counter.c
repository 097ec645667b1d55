/* Three threads do all their work under a spin lock. */
#include <pthread.h>

static pthread_spinlock_t counter_lock;

static void *count_words(void *unused)
{
	for (int round = 0; round < 30; round++) {
		pthread_spin_lock(&counter_lock);
		for (volatile long i = 0; i < 4000000; i++)
			;
		pthread_spin_unlock(&counter_lock);
	}
	return unused;
}

int main(void)
{
	pthread_t threads[3];

	pthread_spin_init(&counter_lock, PTHREAD_PROCESS_PRIVATE);
	for (int i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, count_words, NULL);
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
