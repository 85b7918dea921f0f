//! The one table through which every OpenCL call goes.

use std::ffi::{c_char, c_void};
use std::fmt;

use ocl::ffi;

use crate::error::{Mistake, Result};

/// Any OpenCL object.
pub(crate) type Raw = *mut c_void;
type Status = *mut i32;
type Out = *mut c_void;
type Sizes = *const usize;
type Waits = *const Raw;
type ContextCallback = Option<extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;
type Callback = Option<extern "C" fn(Raw, *mut c_void)>;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        /// The OpenCL functions that an engine calls, for [`EngineBuilder::functions`](crate::EngineBuilder::functions).
        ///
        /// A loader layer supplies its own, so that it does not observe the engine's calls; a test can make some fail.
        #[allow(non_snake_case, reason = "they have OpenCL's names")]
        pub struct Functions {
            $(pub(in crate::device) $name: unsafe extern "system" fn($($parameter),*) -> $result,)*
        }

        impl Functions {
            /// Those of the loader that the program is linked with. Engines use them unless given others.
            pub fn linked() -> &'static Self {
                static LINKED: Functions = Functions { $($name: ffi::$name,)* };
                &LINKED
            }

            /// The address of the function with this name, such as `clFinish`; null if the table has none.
            pub fn address(&self, name: &str) -> *const c_void {
                match name {
                    $(stringify!($name) => self.$name as *const c_void,)*
                    _ => std::ptr::null(),
                }
            }

            /// Asks `find` for the address of each function by name. They are all of OpenCL 1.2, and null is an error.
            ///
            /// # Safety
            /// Each address is of a function that has the signature and the behaviour that OpenCL gives its name,
            /// and that stays loaded.
            pub unsafe fn load(mut find: impl FnMut(&str) -> *const c_void) -> Result<Self> {
                let mut require = |name| match find(name) {
                    address if address.is_null() => Err(Mistake::MissingFunction(name)),
                    address => Ok(address),
                };
                Ok(Self {$(
                    // SAFETY: the caller's promise.
                    $name: unsafe {
                        std::mem::transmute::<*const c_void, unsafe extern "system" fn($($parameter),*) -> $result>(
                            require(stringify!($name))?,
                        )
                    },
                )*})
            }
        }
    };
}

functions! {
    clGetPlatformIDs(u32, *mut Raw, *mut u32) -> i32;
    clGetDeviceIDs(Raw, u64, u32, *mut Raw, *mut u32) -> i32;
    clGetExtensionFunctionAddressForPlatform(Raw, *const c_char) -> *mut c_void;

    clGetPlatformInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetDeviceInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetCommandQueueInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetMemObjectInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetImageInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetSamplerInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetProgramInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetProgramBuildInfo(Raw, Raw, u32, usize, Out, *mut usize) -> i32;
    clGetKernelInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetKernelArgInfo(Raw, u32, u32, usize, Out, *mut usize) -> i32;
    clGetKernelWorkGroupInfo(Raw, Raw, u32, usize, Out, *mut usize) -> i32;
    clGetEventInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetEventProfilingInfo(Raw, u32, usize, Out, *mut usize) -> i32;
    clGetSupportedImageFormats(Raw, u64, u32, u32, *mut ffi::cl_image_format, *mut u32) -> i32;

    clCreateSubDevices(Raw, *const isize, u32, *mut Raw, *mut u32) -> i32;
    clCreateContext(*const isize, u32, *const Raw, ContextCallback, *mut c_void, Status) -> Raw;
    clCreateCommandQueue(Raw, Raw, u64, Status) -> Raw;
    clCreateBuffer(Raw, u64, usize, *mut c_void, Status) -> Raw;
    clCreateSubBuffer(Raw, u64, u32, *const c_void, Status) -> Raw;
    clCreateImage(Raw, u64, *const ffi::cl_image_format, *const ffi::cl_image_desc, *mut c_void, Status) -> Raw;
    clCreateSampler(Raw, u32, u32, u32, Status) -> Raw;
    clCreateProgramWithSource(Raw, u32, *const *const c_char, Sizes, Status) -> Raw;
    clCreateProgramWithBinary(Raw, u32, *const Raw, Sizes, *const *const u8, Status, Status) -> Raw;
    clCreateKernel(Raw, *const c_char, Status) -> Raw;
    clBuildProgram(Raw, u32, *const Raw, *const c_char, Callback, *mut c_void) -> i32;
    clSetKernelArg(Raw, u32, usize, *const c_void) -> i32;
    clSetMemObjectDestructorCallback(Raw, Callback, *mut c_void) -> i32;

    clEnqueueNDRangeKernel(Raw, Raw, u32, Sizes, Sizes, Sizes, u32, Waits, *mut Raw) -> i32;
    clEnqueueReadBuffer(Raw, Raw, u32, usize, usize, Out, u32, Waits, *mut Raw) -> i32;
    clEnqueueWriteBuffer(Raw, Raw, u32, usize, usize, *const c_void, u32, Waits, *mut Raw) -> i32;
    clEnqueueCopyBuffer(Raw, Raw, Raw, usize, usize, usize, u32, Waits, *mut Raw) -> i32;
    clEnqueueFillBuffer(Raw, Raw, *const c_void, usize, usize, usize, u32, Waits, *mut Raw) -> i32;
    clEnqueueReadImage(Raw, Raw, u32, Sizes, Sizes, usize, usize, Out, u32, Waits, *mut Raw) -> i32;
    clEnqueueWriteImage(Raw, Raw, u32, Sizes, Sizes, usize, usize, *const c_void, u32, Waits, *mut Raw) -> i32;
    clEnqueueFillImage(Raw, Raw, *const c_void, Sizes, Sizes, u32, Waits, *mut Raw) -> i32;
    clEnqueueCopyImage(Raw, Raw, Raw, Sizes, Sizes, Sizes, u32, Waits, *mut Raw) -> i32;
    clEnqueueCopyBufferToImage(Raw, Raw, Raw, usize, Sizes, Sizes, u32, Waits, *mut Raw) -> i32;
    clEnqueueCopyImageToBuffer(Raw, Raw, Raw, Sizes, Sizes, usize, u32, Waits, *mut Raw) -> i32;
    clEnqueueMapBuffer(Raw, Raw, u32, u64, usize, usize, u32, Waits, *mut Raw, Status) -> *mut c_void;
    clEnqueueUnmapMemObject(Raw, Raw, *mut c_void, u32, Waits, *mut Raw) -> i32;
    clEnqueueMarkerWithWaitList(Raw, u32, Waits, *mut Raw) -> i32;
    clEnqueueBarrierWithWaitList(Raw, u32, Waits, *mut Raw) -> i32;
    clFlush(Raw) -> i32;
    clFinish(Raw) -> i32;
    clWaitForEvents(u32, Waits) -> i32;

    clRetainDevice(Raw) -> i32;
    clReleaseDevice(Raw) -> i32;
    clRetainContext(Raw) -> i32;
    clReleaseContext(Raw) -> i32;
    clRetainCommandQueue(Raw) -> i32;
    clReleaseCommandQueue(Raw) -> i32;
    clRetainMemObject(Raw) -> i32;
    clReleaseMemObject(Raw) -> i32;
    clRetainSampler(Raw) -> i32;
    clReleaseSampler(Raw) -> i32;
    clRetainProgram(Raw) -> i32;
    clReleaseProgram(Raw) -> i32;
    clRetainKernel(Raw) -> i32;
    clReleaseKernel(Raw) -> i32;
    clRetainEvent(Raw) -> i32;
    clReleaseEvent(Raw) -> i32;
}

impl fmt::Debug for Functions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Functions").finish_non_exhaustive()
    }
}
