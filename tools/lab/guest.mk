# The programs that run-guest builds with the guest's compiler, for /lab/bin.
CFLAGS = -O1 -Wall -Wextra -fno-omit-frame-pointer -pthread
PROGRAMS = $(patsubst programs/%.c,bin/%,$(wildcard programs/*.c))

all: bin/workloads bin/workloads-ust $(PROGRAMS)

bin/workloads: workloads.c harness.c
	gcc $(CFLAGS) $^ -o $@

bin/workloads-ust: workloads.c harness.c
	gcc $(CFLAGS) $^ -o $@ -DWITH_UST -I. -llttng-ust -ldl

# Every function keeps its frame, so that stacks name it.
bin/%: programs/%.c
	gcc $(CFLAGS) -fno-inline $< -o $@

bin/grid: CFLAGS += -fopenmp
