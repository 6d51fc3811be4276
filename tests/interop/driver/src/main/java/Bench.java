import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.LongAdder;
import org.redisson.Redisson;
import org.redisson.api.RBucket;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;

/**
 * Runs benchmark workloads on Redisson, in one JVM so that it can be warmed up. The argument is a
 * Redis URL. Each line on stdin gets one line on stdout; a failure ends the program.
 *
 * <pre>
 * wide threads|async TASKS SECONDS         answers cycles per second
 * sale threads|async BUYERS LOCK STOCK     answers "ready", waits for "go", answers "done"
 * </pre>
 */
public class Bench {
    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final RedissonClient redisson;

    private Bench(String url) {
        Config config = new Config();
        config.setCodec(StringCodec.INSTANCE);
        config.setUseScriptCache(true);
        // With a thread for each core, instead of 32, it is about twice as fast on two cores.
        config.setNettyThreads(Runtime.getRuntime().availableProcessors());
        int connections = 64;
        config.useSingleServer()
                .setAddress(url)
                .setConnectionPoolSize(connections)
                .setConnectionMinimumIdleSize(connections)
                // Thousands of tasks queue for a connection, and must not time out there.
                .setTimeout(60_000)
                .setRetryAttempts(60);
        redisson = Redisson.create(config);
    }

    public static void main(String[] arguments) {
        int status = 0;
        try {
            new Bench(arguments[0]).serve();
        } catch (Exception error) {
            error.printStackTrace();
            status = 1;
        }
        System.exit(status);
    }

    private void serve() throws Exception {
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            int tasks = Integer.parseInt(words[2]);
            boolean async = switch (words[1]) {
                case "async" -> true;
                case "threads" -> false;
                default -> throw new IllegalArgumentException(line);
            };
            System.out.println(switch (words[0]) {
                case "wide" -> wide(async, tasks, Double.parseDouble(words[3]));
                case "sale" -> sale(async, tasks, words[3], words[4]);
                default -> throw new IllegalArgumentException(line);
            });
        }
    }

    private String wide(boolean async, int tasks, double seconds) throws Exception {
        LongAdder cycles = new LongAdder();
        CompletableFuture<Long> deadline = new CompletableFuture<>();
        List<Future<?>> running = new ArrayList<>();
        CountDownLatch parked = new CountDownLatch(async ? 0 : tasks);
        for (int task = 0; task < tasks; task++) {
            RLock lock = redisson.getLock("bench:wide:" + task);
            long owner = task;
            if (async) {
                CompletableFuture<Void> done = new CompletableFuture<>();
                deadline.thenAccept(end -> cycleUntil(end, lock, owner, cycles, done));
                running.add(done);
            } else {
                running.add(threads.submit(() -> {
                    parked.countDown();
                    for (long end = deadline.join(); System.nanoTime() < end; cycles.increment()) {
                        lock.lock();
                        lock.unlock();
                    }
                }));
            }
        }
        parked.await();
        long start = System.nanoTime();
        deadline.complete(start + (long) (seconds * 1e9));
        awaitAll(running);
        return String.valueOf(Math.round(cycles.sum() * 1e9 / (System.nanoTime() - start)));
    }

    private static void cycleUntil(
            long end, RLock lock, long owner, LongAdder cycles, CompletableFuture<Void> done) {
        if (System.nanoTime() >= end) {
            done.complete(null);
            return;
        }
        lock.lockAsync(owner).thenCompose(held -> lock.unlockAsync(owner)).whenComplete((ok, error) -> {
            if (error != null) {
                done.completeExceptionally(error);
            } else {
                cycles.increment();
                cycleUntil(end, lock, owner, cycles, done);
            }
        });
    }

    private String sale(boolean async, int buyers, String lockName, String stockKey) throws Exception {
        RLock lock = redisson.getLock(lockName);
        RBucket<String> stock = redisson.getBucket(stockKey);
        CompletableFuture<Void> go = new CompletableFuture<>();
        List<Future<?>> running = new ArrayList<>();
        CountDownLatch parked = new CountDownLatch(async ? 0 : buyers);
        for (int buyer = 0; buyer < buyers; buyer++) {
            long owner = buyer;
            running.add(async ? go.thenCompose(now -> buy(lock, owner, stock)) : threads.submit(() -> {
                parked.countDown();
                go.join();
                lock.lock();
                stock.set(oneLess(stock.get()));
                lock.unlock();
            }));
        }
        parked.await();
        System.out.println("ready");
        if (!"go".equals(input.readLine())) {
            throw new IllegalArgumentException("expected go");
        }
        go.complete(null);
        awaitAll(running);
        return "done";
    }

    private static CompletionStage<Void> buy(RLock lock, long owner, RBucket<String> stock) {
        return lock.lockAsync(owner)
                .thenCompose(held -> stock.getAsync())
                .thenCompose(left -> stock.setAsync(oneLess(left)))
                .thenCompose(stored -> lock.unlockAsync(owner));
    }

    private static String oneLess(String number) {
        return String.valueOf(Long.parseLong(number) - 1);
    }

    private static void awaitAll(List<Future<?>> running) throws Exception {
        for (Future<?> task : running) {
            task.get();
        }
    }
}
