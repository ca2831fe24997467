import com.sun.management.GarbageCollectionNotificationInfo;
import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import javax.management.NotificationEmitter;
import javax.management.openmbean.CompositeData;

/** What one job costs, from its first event to the end of its last sink's input. Any thread may call it. */
final class Meter {
  private static long startWall, startCpu, wall, cpu, peakHeap;

  static {
    for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
      ((NotificationEmitter) collector).addNotificationListener((news, unused) -> noteHeap(
          GarbageCollectionNotificationInfo.from((CompositeData) news.getUserData()).getGcInfo().getMemoryUsageAfterGc()),
          null, null);
    }
  }

  /** Before a job. */
  static void reset() throws IOException {
    System.gc();
    Files.writeString(Path.of("/proc/self/clear_refs"), "5");
    synchronized (Meter.class) {
      startWall = 0;
      peakHeap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
  }

  static synchronized void start() {
    if (startWall != 0) return;
    startWall = System.nanoTime();
    startCpu = cpuNanos();
  }

  static synchronized void stop() {
    wall = System.nanoTime() - startWall;
    cpu = cpuNanos() - startCpu;
  }

  /** Wall seconds, CPU seconds and peak MiB, with commas between. All the heap must have been touched. */
  static synchronized String report(long heapMib) throws IOException {
    String line =
        Files.readAllLines(Path.of("/proc/self/status")).stream().filter(l -> l.startsWith("VmHWM")).findAny().get();
    double outsideHeap = Long.parseLong(line.replaceAll("\\D", "")) / 1024.0 - heapMib;
    return wall / 1e9 + ", " + cpu / 1e9 + ", " + (outsideHeap + peakHeap / 0x1p20);
  }

  private static synchronized void noteHeap(Map<String, MemoryUsage> pools) {
    long used = 0;
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      if (pool.getType() == MemoryType.HEAP) used += pools.get(pool.getName()).getUsed();
    }
    peakHeap = Math.max(peakHeap, used);
  }

  private static long cpuNanos() {
    return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getProcessCpuTime();
  }
}
