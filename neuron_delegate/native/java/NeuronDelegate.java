package org.tensorflow.lite;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.Closeable;
import java.util.LinkedHashMap;
import java.util.Map;

/** Runs a model on MediaTek's APU. Close it after the interpreter that uses it. */
public class NeuronDelegate implements Delegate, Closeable {
  /** The delegate's options, under the names that tuned.yaml and docs/options.md give them. */
  public static final class Options {
    /** Leaves the runtime's own default. */
    public static final int EXECUTION_PREFERENCE_UNDEFINED = -1;
    public static final int EXECUTION_PREFERENCE_LOW_POWER = 0;
    public static final int EXECUTION_PREFERENCE_FAST_SINGLE_ANSWER = 1;
    public static final int EXECUTION_PREFERENCE_SUSTAINED_SPEED = 2;
    public static final int EXECUTION_PREFERENCE_TURBO_BOOST = 3;

    private static final String[] PREFERENCES = {
        "undefined", "low_power", "fast_single_answer", "sustained_speed", "turbo_boost"};

    private final Map<String, String> values = new LinkedHashMap<>();

    /** Sets any option. Names and values are checked when the delegate is created. */
    public Options set(String name, String value) {
      if (name.indexOf('\0') >= 0 || value.indexOf('\0') >= 0) {
        throw new IllegalArgumentException("option " + name + " holds a null character");
      }
      values.put(name, value);
      return this;
    }

    public Options set(String name, boolean value) {
      return set(name, Boolean.toString(value));
    }

    public Options set(String name, long value) {
      return set(name, Long.toString(value));
    }

    /** Takes one of the EXECUTION_PREFERENCE constants. */
    public Options setExecutionPreference(int preference) {
      int index = preference - EXECUTION_PREFERENCE_UNDEFINED;
      if (index < 0 || index >= PREFERENCES.length) {
        throw new IllegalArgumentException("unknown execution preference " + preference);
      }
      return set("execution_preference", PREFERENCES[index]);
    }

    public Options setAllowFp16(boolean allow) {
      return set("allow_fp16", allow);
    }
  }

  static {
    System.loadLibrary("neuron_delegate_jni");
  }

  private long handle;

  public NeuronDelegate() {
    this(new Options());
  }

  /**
   * A phone without an APU is no error: the model stays on the CPU, and the report says why.
   *
   * @throws IllegalArgumentException naming an option that is unknown or malformed
   */
  public NeuronDelegate(Options options) {
    StringBuilder text = new StringBuilder();
    for (Map.Entry<String, String> option : options.values.entrySet()) {
      text.append(option.getKey()).append('\0').append(option.getValue()).append('\0');
    }
    handle = create(text.toString().getBytes(UTF_8));
    if (handle == 0) {
      throw new IllegalArgumentException(new String(lastError(), UTF_8));
    }
  }

  /** @throws IllegalStateException once the delegate is closed */
  @Override
  public synchronized long getNativeHandle() {
    if (handle == 0) {
      throw new IllegalStateException("the delegate is closed");
    }
    return handle;
  }

  /** What runs where and why, as JSON. Ask once the interpreter has been made. */
  public synchronized String getReport() {
    return new String(report(getNativeHandle()), UTF_8);
  }

  @Override
  public synchronized void close() {
    if (handle != 0) {
      destroy(handle);
      handle = 0;
    }
  }

  private static native long create(byte[] options);

  private static native byte[] lastError();

  private static native byte[] report(long handle);

  private static native void destroy(long handle);
}
