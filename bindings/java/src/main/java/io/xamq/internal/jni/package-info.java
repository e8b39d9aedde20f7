/**
 * The calls into the Rust library, whose side is {@code src/jni}. This package is not exported, and
 * imports only {@code io.xamq.internal.codec} and {@code io.xamq.internal.util}.
 *
 * <p>Strings cross the boundary as UTF-8 arrays, reports as streams of tagged values, and messages
 * and Xids in a {@link io.xamq.internal.jni.ScratchBuffer}. The class and method names of the
 * native methods form their JNI symbols, so a rename needs the same change in Rust.
 */
package io.xamq.internal.jni;
