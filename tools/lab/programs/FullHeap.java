import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/** Three threads allocate in a nearly full heap of 64 MiB, so that collections stop them. */
public class FullHeap {
    private static final Object[] LIVE = new Object[300_000];

    private static void serve() {
        while (true) {
            for (int i = 0; i < 2000; i++) {
                LIVE[ThreadLocalRandom.current().nextInt(LIVE.length)] = new byte[100];
            }
            LockSupport.parkNanos(2_000_000);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < LIVE.length; i++) {
            LIVE[i] = new byte[100];
        }
        for (int i = 0; i < 3; i++) {
            new Thread(FullHeap::serve, "http-exec-" + i).start();
        }
        Thread.sleep(2000);
        System.out.println("warm");
    }
}
