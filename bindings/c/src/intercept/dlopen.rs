//! Reaches a program that opens a loader with `dlopen`, where that loader ignores layers, as the CUDA toolkit's does.
//!
//! Under `exec` and `trace`, such a program is given this library in the loader's place. It finds our entry points there, and
//! all other functions in the loader that we link.

#![cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]

use std::arch::naked_asm;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStringExt;

use crate::driver::loaders::{self, Open, own_path};
use crate::failure::observe;
use crate::{stream, trace};

/// It jumps to the function that [`choose`] gives, since the real one searches the folders of whoever has called it.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("push rdi", "push rsi", "push rax", "call {}", "pop rcx", "pop rsi", "pop rdi", "jmp rax", sym choose);
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "stp x0, x1, [sp, -32]!", "str x30, [sp, 16]", "bl {}", "mov x16, x0", "ldr x30, [sp, 16]", "ldp x0, x1, [sp], 32", "br x16",
        sym choose
    );
}

unsafe extern "C" fn choose(name: *const c_char, flags: c_int) -> Open {
    let is_loader = !name.is_null()
        && flags & libc::RTLD_NOLOAD == 0
        && loaders::is_loader(unsafe { CStr::from_ptr(name) }.to_bytes());
    if is_loader && (stream::is_wanted() || trace::is_on()) { open_loader } else { loaders::real_dlopen() }
}

unsafe extern "C" fn open_loader(name: *const c_char, flags: c_int) -> *mut c_void {
    let open = loaders::real_dlopen();
    let loader = unsafe { open(name, flags) };
    let is_unseen = !loader.is_null() && observe(|| !unsafe { loaders::has_our_layer(loader) }) == Some(true);
    let own = own_path().filter(|_| is_unseen).and_then(|own| CString::new(own.into_os_string().into_vec()).ok());
    own.map_or(loader, |own| unsafe { open(own.as_ptr(), flags) })
}
