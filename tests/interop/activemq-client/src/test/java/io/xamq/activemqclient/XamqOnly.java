package io.xamq.activemqclient;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Marks a test that needs a feature that Classic lacks. The test is skipped for Classic. */
@Retention(RetentionPolicy.RUNTIME)
@interface XamqOnly {
  Feature value();

  enum Feature {
    EMBEDDED_SESSION,
    HEURISTIC_OUTCOME,
    STORE_OPTION
  }
}
