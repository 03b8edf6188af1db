import java.nio.file.Files;
import java.nio.file.Paths;
import org.tensorflow.lite.Delegate;
import org.tensorflow.lite.NeuronDelegate;

/** Uses the delegate as an app would, with the NAME=VALUE lines of a file as its options. */
public class App {
  public static void main(String[] arguments) throws Exception {
    NeuronDelegate.Options options = new NeuronDelegate.Options().setAllowFp16(true);
    options.setExecutionPreference(NeuronDelegate.Options.EXECUTION_PREFERENCE_SUSTAINED_SPEED);
    options.set("use_ahwb", true).set("boost_duration", 100);
    for (String line : Files.readAllLines(Paths.get(arguments[0]))) {
      options.set(line.split("=", 2)[0], line.split("=", 2)[1]);
    }
    NeuronDelegate neuron = new NeuronDelegate(options);
    Delegate delegate = neuron;
    System.out.println(delegate.getNativeHandle());
    System.out.println(neuron.getReport());
    neuron.close();
    neuron.close();
    try {
      delegate.getNativeHandle();
    } catch (IllegalStateException error) {
      System.out.println(error.getMessage());
    }
  }
}
