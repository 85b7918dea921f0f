//! Gives the library the name under which it is installed, and keeps it loaded.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libuberkernel.so");
    // A loader may close its layers while the program still calls through them.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
