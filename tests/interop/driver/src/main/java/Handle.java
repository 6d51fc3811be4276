import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.TimeUnit;
import org.redisson.api.RLock;
import org.redisson.api.RPermitExpirableSemaphore;
import org.redisson.api.RedissonClient;

/** One thread's use of one lock, with the same calls for every kind. */
interface Handle {
    void lock() throws Exception;

    void lease(long ms) throws Exception;

    boolean tryLock(long waitMs) throws Exception;

    void unlock();

    boolean forceUnlock();

    boolean isLocked();

    static Handle of(RedissonClient redisson, String kind, String name) throws Exception {
        return switch (kind) {
            case "plain" -> new Mutex(redisson.getLock(name));
            case "fair" -> new Mutex(redisson.getFairLock(name));
            case "fenced" -> new Fenced(redisson, name);
            case "read" -> new Mutex(redisson.getReadWriteLock(name).readLock());
            case "write" -> new Mutex(redisson.getReadWriteLock(name).writeLock());
            case "semaphore" -> new Permit(redisson.getPermitExpirableSemaphore(name));
            default -> throw new IllegalArgumentException(kind);
        };
    }

    class Mutex implements Handle {
        final RLock lock;

        Mutex(RLock lock) {
            this.lock = lock;
        }

        public void lock() {
            lock.lock();
        }

        public void lease(long ms) {
            lock.lock(ms, TimeUnit.MILLISECONDS);
        }

        public boolean tryLock(long waitMs) throws Exception {
            return waitMs == 0 ? lock.tryLock() : lock.tryLock(waitMs, TimeUnit.MILLISECONDS);
        }

        public void unlock() {
            lock.unlock();
        }

        public boolean forceUnlock() {
            return lock.forceUnlock();
        }

        public boolean isLocked() {
            return lock.isLocked();
        }
    }

    /** By reflection, so that this compiles against versions that have no fenced lock. */
    class Fenced extends Mutex {
        Fenced(RedissonClient redisson, String name) throws Exception {
            super((RLock) RedissonClient.class.getMethod("getFencedLock", String.class).invoke(redisson, name));
        }

        long lockAndGetToken() throws Exception {
            return (Long) lock.getClass().getMethod("lockAndGetToken").invoke(lock);
        }
    }

    /** A semaphore has one permit unless it was set up before. */
    class Permit implements Handle {
        private final RPermitExpirableSemaphore semaphore;
        private final Deque<String> held = new ArrayDeque<>();

        Permit(RPermitExpirableSemaphore semaphore) {
            this.semaphore = semaphore;
            semaphore.trySetPermits(1);
        }

        public void lock() throws Exception {
            held.push(semaphore.acquire());
        }

        public void lease(long ms) throws Exception {
            held.push(semaphore.acquire(ms, TimeUnit.MILLISECONDS));
        }

        public boolean tryLock(long waitMs) throws Exception {
            String id = semaphore.tryAcquire(waitMs, TimeUnit.MILLISECONDS);
            return id != null && held.offerFirst(id);
        }

        public void unlock() {
            semaphore.release(held.pop());
        }

        public boolean forceUnlock() {
            return semaphore.delete();
        }

        public boolean isLocked() {
            return semaphore.availablePermits() == 0;
        }
    }
}
