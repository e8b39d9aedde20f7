package io.xamq.activemqclient;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;

/** Restricts a test or test class to the listed clients. It is skipped for the other clients. */
@Retention(RetentionPolicy.RUNTIME)
@interface Clients {
  Client[] value();
}
