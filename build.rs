//! Lets `-lOpenCL` find the loader on Linux machines that have no development package.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    let multiarch = format!("/usr/lib/{arch}-linux-gnu");
    let folders = [&multiarch, "/usr/lib64", "/usr/lib", "/usr/local/cuda/lib64", "/opt/rocm/lib"];
    let loader = folders.iter().map(|folder| Path::new(folder).join("libOpenCL.so.1")).find(|path| path.exists());
    match (loader, env::var_os("OUT_DIR").map(PathBuf::from)) {
        (Some(loader), Some(out)) => {
            // The linker takes a text file in place of a library, which spares us a symbolic link.
            let script = format!("INPUT({})\n", loader.display());
            fs::write(out.join("libOpenCL.so"), script).expect("the build folder is writable");
            println!("cargo::rustc-link-search=native={}", out.display());
        }
        _ => {
            println!("cargo::warning=no OpenCL loader found: install one (ocl-icd-libopencl1 on Debian)");
            // A missing file makes Cargo run this script again at the next build.
            println!("cargo::rerun-if-changed={multiarch}/libOpenCL.so.1");
        }
    }
}
