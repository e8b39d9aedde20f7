/**
 * Exceptions, logging and threads. This package is not exported, and imports no other package of
 * the provider.
 */
package io.xamq.internal.util;
