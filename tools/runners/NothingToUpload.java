import java.util.ArrayList;
import org.apache.beam.sdk.util.construction.resources.PipelineResourcesDetector;

/** Keeps a job server from sending its 170 MB of jars with every job, to a cluster that has them already. */
public final class NothingToUpload implements PipelineResourcesDetector.Factory {
  public static NothingToUpload create() {
    return new NothingToUpload();
  }

  @Override
  public PipelineResourcesDetector getPipelineResourcesDetector() {
    return loader -> new ArrayList<>();
  }
}
