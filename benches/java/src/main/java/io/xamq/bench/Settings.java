package io.xamq.bench;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;

/** The {@code name=value} arguments of one command. */
final class Settings {
  private final Map<String, String> values = new HashMap<>();
  private final TreeSet<String> unread = new TreeSet<>();

  Settings(List<String> pairs) {
    for (String pair : pairs) {
      String[] parts = pair.split("=", 2);
      values.put(parts[0], parts[1]);
      unread.add(parts[0]);
    }
  }

  String getString(String name) {
    String value = getString(name, null);
    if (value == null) {
      throw new IllegalArgumentException("missing setting " + name);
    }
    return value;
  }

  String getString(String name, String fallback) {
    unread.remove(name);
    return values.getOrDefault(name, fallback);
  }

  int getInt(String name, int fallback) {
    return Integer.parseInt(getString(name, Integer.toString(fallback)));
  }

  boolean getBoolean(String name) {
    return getInt(name, 0) != 0;
  }

  /** Rejects unread settings, because a misspelled name would silently change the workload. */
  void requireAllRead() {
    if (!unread.isEmpty()) {
      throw new IllegalArgumentException("unknown settings " + unread);
    }
  }
}
