import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import org.redisson.Redisson;
import org.redisson.api.RBucket;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.redisson.config.ReadMode;

/**
 * Lets the tests use Redisson. The arguments are "standalone" or "cluster", a Redis URL, and the
 * watchdog's period in ms.
 *
 * <p>A line on stdin is the tab-separated REQUEST THREAD COMMAND KIND NAME [ARGUMENT...]. It runs
 * on the thread of that name, and is answered with REQUEST, "ok" or "error", and a value.
 */
public class Driver {
    private static RedissonClient redisson;

    public static void main(String[] arguments) throws Exception {
        Config config = new Config();
        config.setNettyThreads(4);
        config.setLockWatchdogTimeout(Long.parseLong(arguments[2]));
        if (arguments[0].equals("cluster")) {
            // By default the shared counter would be read from a replica, which may lag.
            config.useClusterServers().addNodeAddress(arguments[1]).setReadMode(ReadMode.MASTER);
        } else {
            config.useSingleServer().setAddress(arguments[1]);
        }
        redisson = Redisson.create(config);
        System.out.println("ready");

        Map<String, Actor> actors = new HashMap<>();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split("\t");
            Actor actor = actors.computeIfAbsent(words[1], name -> new Actor());
            switch (words[2]) {
                case "asleep" -> answer(words[0], actor::asleep);
                case "stop" -> answer(words[0], () -> actor.stopped = true);
                default -> actor.executor.execute(() -> answer(words[0], () -> actor.run(words)));
            }
        }
        System.exit(0);
    }

    private static void answer(String request, Callable<Object> command) {
        try {
            System.out.println(request + "\tok\t" + command.call());
        } catch (Exception error) {
            String story = error + ", from " + error.getCause();
            System.out.println(request + "\terror\t" + story.replace('\n', ' '));
        }
    }

    private static class Actor {
        volatile Thread thread;
        volatile boolean stopped;
        final ExecutorService executor = Executors.newSingleThreadExecutor(task -> thread = new Thread(task));
        final Map<String, Handle> handles = new HashMap<>();

        Object run(String[] words) throws Exception {
            String kind = words[3], name = words[4];
            if (!handles.containsKey(kind + name)) {
                handles.put(kind + name, Handle.of(redisson, kind, name));
            }
            Handle handle = handles.get(kind + name);
            return switch (words[2]) {
                case "lock" -> {
                    handle.lock();
                    yield null;
                }
                case "lease" -> {
                    handle.lease(Long.parseLong(words[5]));
                    yield null;
                }
                case "lockAndGetToken" -> ((Handle.Fenced) handle).lockAndGetToken();
                case "tryLock" -> handle.tryLock(Long.parseLong(words[5]));
                case "unlock" -> {
                    handle.unlock();
                    yield null;
                }
                case "forceUnlock" -> handle.forceUnlock();
                case "isLocked" -> handle.isLocked();
                case "ownerId" -> '"' + redisson.getId() + ":" + thread.getId() + '"';
                case "work" -> work(handle, kind.equals("read"), words[5], Long.parseLong(words[6]));
                default -> throw new IllegalArgumentException(words[2]);
            };
        }

        /** Whether it has subscribed, tried again, and now waits for a message or a timeout. */
        boolean asleep() {
            // Not the constructor: Redisson makes the semaphore before it subscribes.
            return thread != null && Arrays.stream(thread.getStackTrace())
                    .filter(frame -> frame.getClassName().equals(Semaphore.class.getName()))
                    .anyMatch(frame -> frame.getMethodName().matches("acquire.*|tryAcquire"));
        }

        /** Until stopped, adds 1 to a counter, or as a reader watches it. Returns the rounds. */
        long work(Handle handle, boolean reader, String key, long holdMs) throws Exception {
            RBucket<String> counter = redisson.getBucket(key, StringCodec.INSTANCE);
            long rounds = 0;
            for (; !stopped; rounds++) {
                handle.lock();
                String before = counter.get();
                Thread.sleep(holdMs);
                if (!reader) {
                    counter.set(String.valueOf(Long.parseLong(before) + 1));
                } else if (!before.equals(counter.get())) {
                    throw new IllegalStateException("the counter changed under a reader");
                }
                handle.unlock();
            }
            return rounds;
        }
    }
}
