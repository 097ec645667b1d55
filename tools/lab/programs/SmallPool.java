import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;

/** Eight callers share two workers whose tasks wait for 20 ms, so a call queues for 60 ms. */
public class SmallPool {
    private static final ExecutorService WORKERS = Executors.newFixedThreadPool(2);
    private static final LongAdder CALLS = new LongAdder();
    private static final LongAdder QUEUED_NS = new LongAdder();
    private static final LongAdder TOTAL_NS = new LongAdder();

    private static void call() {
        while (true) {
            long start = System.nanoTime();
            CompletableFuture.runAsync(() -> {
                QUEUED_NS.add(System.nanoTime() - start);
                LockSupport.parkNanos(20_000_000);
            }, WORKERS).join();
            TOTAL_NS.add(System.nanoTime() - start);
            CALLS.increment();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < 8; i++) {
            new Thread(SmallPool::call, "caller-" + i).start();
        }
        for (int second = 0; ; second++) {
            Thread.sleep(1000);
            System.out.printf("until %.3f calls %d total_s %.3f queued_s %.3f%n",
                    System.nanoTime() / 1e9, CALLS.sumThenReset(),
                    TOTAL_NS.sumThenReset() / 1e9, QUEUED_NS.sumThenReset() / 1e9);
            if (second == 2) {
                System.out.println("warm");
            }
        }
    }
}
