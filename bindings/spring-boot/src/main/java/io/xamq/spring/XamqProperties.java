package io.xamq.spring;

import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * The {@code xamq.*} settings. Store options are part of {@code xamq.url}.
 *
 * @param url Directory of the store, mem:NAME, or the address of a broker, with any options.
 * @param user User name for a broker.
 * @param password Password for a broker.
 * @param trustedPackages Packages whose classes an ObjectMessage may deserialize, in addition to
 *     the JDK's values and collections.
 * @param xaAutoAcknowledge Whether an XA session works outside a transaction, acknowledging
 *     automatically. A pool of XA sessions needs this to send outside a transaction.
 */
@ConfigurationProperties("xamq")
public record XamqProperties(
    String url,
    String user,
    String password,
    @DefaultValue List<String> trustedPackages,
    boolean xaAutoAcknowledge) {
  /** Omits the password, and the URL, which may contain a password. */
  @Override
  public String toString() {
    return "XamqProperties";
  }
}
