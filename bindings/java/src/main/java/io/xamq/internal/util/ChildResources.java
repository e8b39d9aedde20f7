package io.xamq.internal.util;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;

/** A thread-safe set of the resources that their parent must close or join. */
public final class ChildResources<T> {
  private final Set<T> resources;

  private ChildResources(Set<T> resources) {
    this.resources = resources;
  }

  public static <T> ChildResources<T> withStrongReferences() {
    return new ChildResources<>(new HashSet<>());
  }

  /** Returns a weakly referencing set, for resources that an application may discard unclosed. */
  public static <T> ChildResources<T> withWeakReferences() {
    return new ChildResources<>(Collections.newSetFromMap(new WeakHashMap<>()));
  }

  public synchronized T add(T resource) {
    resources.add(resource);
    return resource;
  }

  public synchronized void remove(T resource) {
    resources.remove(resource);
  }

  public synchronized void clear() {
    resources.clear();
  }

  public synchronized List<T> toList() {
    return new ArrayList<>(resources);
  }
}
