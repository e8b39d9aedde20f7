/**
 * The encodings of message bodies, properties and Xids. This package is not exported, and imports
 * only {@code io.xamq.internal.util}.
 */
package io.xamq.internal.codec;
