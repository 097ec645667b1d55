/* usage: grid uneven|critical|even. OpenMP loops over the rows of a grid. */
#include <string.h>

static void smooth_row(long cells)
{
	for (volatile long i = 0; i < cells; i++)
		;
}

static void merge_row(void)
{
	for (volatile long i = 0; i < 3000000; i++)
		;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "even";

	for (int step = 0; step < 20; step++) {
#pragma omp parallel for schedule(static)
		for (int row = 0; row < 4; row++) {
			if (strcmp(mode, "critical") == 0) {
				smooth_row(300000);
#pragma omp critical
				merge_row();
			} else {
				smooth_row(strcmp(mode, "uneven") == 0 && row == 3 ? 20000000
										   : 2000000);
			}
		}
	}
	return 0;
}
