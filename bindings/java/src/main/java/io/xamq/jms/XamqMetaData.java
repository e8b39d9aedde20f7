package io.xamq.jms;

import io.xamq.internal.codec.Utf8;
import io.xamq.internal.jni.Native;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Message;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;

final class XamqMetaData implements ConnectionMetaData {
  /** The JMS version of this jar. The same sources are built for both JMS API packages. */
  private static final String JMS_VERSION =
      Message.class.getName().startsWith("javax") ? "2.0" : "3.1";

  private static int parseVersionComponent(String version, int index) {
    return Integer.parseInt(version.split("\\.")[index]);
  }

  @Override
  public String getJMSVersion() {
    return JMS_VERSION;
  }

  @Override
  public int getJMSMajorVersion() {
    return parseVersionComponent(JMS_VERSION, 0);
  }

  @Override
  public int getJMSMinorVersion() {
    return parseVersionComponent(JMS_VERSION, 1);
  }

  @Override
  public String getJMSProviderName() {
    return "xamq";
  }

  @Override
  public String getProviderVersion() {
    return Utf8.decode(Native.getVersion());
  }

  @Override
  public int getProviderMajorVersion() {
    return parseVersionComponent(getProviderVersion(), 0);
  }

  @Override
  public int getProviderMinorVersion() {
    return parseVersionComponent(getProviderVersion(), 1);
  }

  @Override
  public Enumeration<String> getJMSXPropertyNames() {
    return Collections.enumeration(
        List.of("JMSXGroupID", "JMSXGroupSeq", XamqMessage.DELIVERY_COUNT));
  }
}
