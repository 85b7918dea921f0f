//! Images.

use std::ptr::null_mut;

use ocl::ffi;

use super::format::{ImageFormat, exact_pixel};
use super::host::host_zeros;
use crate::device::api::handle::Mem;
use crate::device::api::info::Query;
use crate::device::context::Device;
use crate::device::queues::queue::Queue;
use crate::error::{Mistake, Result};
use crate::source::ImageKind;
use crate::work::Image;

/// By [`ImageKind`].
pub(in crate::device) const OBJECT_TYPES: [u32; 6] = [
    ffi::CL_MEM_OBJECT_IMAGE1D,
    ffi::CL_MEM_OBJECT_IMAGE1D_BUFFER,
    ffi::CL_MEM_OBJECT_IMAGE1D_ARRAY,
    ffi::CL_MEM_OBJECT_IMAGE2D,
    ffi::CL_MEM_OBJECT_IMAGE2D_ARRAY,
    ffi::CL_MEM_OBJECT_IMAGE3D,
];

/// All that it takes to make an image like another, whoever made that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ImageShape {
    pub kind: ImageKind,
    /// An array's length follows the sides of its images. Unused sides are 1.
    pub size: [usize; 3],
    pub pixel_bytes: usize,
    /// The bytes from row to row of a 2-D image over a buffer; otherwise 0.
    pub(crate) row_pitch: usize,
    pub(crate) format: [u32; 2],
}

impl ImageShape {
    pub fn new(kind: ImageKind, format: ImageFormat, size: [usize; 3]) -> Self {
        Self { kind, size, pixel_bytes: format.pixel_bytes(), row_pitch: 0, format: format.words() }
    }

    #[cfg(feature = "manifest")]
    pub fn has_format(&self, format: ImageFormat) -> bool {
        self.format == format.words()
    }

    /// What planning needs to know.
    pub fn facts(&self) -> Image {
        Image {
            kind: self.kind,
            size: self.size.map(|side| side as u64),
            format: self.format,
            pixel: exact_pixel(self.format),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.size.iter().fold(self.pixel_bytes as u64, |bytes, &side| bytes.saturating_mul(side as u64))
    }
}

impl Device {
    /// The largest size of an image of this kind.
    pub fn max_image_size(&self, kind: ImageKind) -> Result<[usize; 3]> {
        use ffi::*;
        let names: &[u32] = match kind {
            ImageKind::Image1d => &[CL_DEVICE_IMAGE2D_MAX_WIDTH],
            ImageKind::Image1dBuffer => &[CL_DEVICE_IMAGE_MAX_BUFFER_SIZE],
            ImageKind::Image1dArray => &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE],
            ImageKind::Image2d => &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT],
            ImageKind::Image2dArray => {
                &[CL_DEVICE_IMAGE2D_MAX_WIDTH, CL_DEVICE_IMAGE2D_MAX_HEIGHT, CL_DEVICE_IMAGE_MAX_ARRAY_SIZE]
            }
            ImageKind::Image3d => {
                &[CL_DEVICE_IMAGE3D_MAX_WIDTH, CL_DEVICE_IMAGE3D_MAX_HEIGHT, CL_DEVICE_IMAGE3D_MAX_DEPTH]
            }
        };
        let side = |axis: usize| names.get(axis).map_or(Ok(1), |&name| self.id().info(name).value());
        Ok([side(0)?, side(1)?, side(2)?])
    }

    /// Asked first, because some runtimes abort on a format that they lack.
    pub fn check_format(&self, shape: &ImageShape) -> Result<(), Mistake> {
        let (mut formats, mut count) = ([[0u32; 2]; 512], 0);
        // SAFETY: a format is two words, and there is room for as many as are stated.
        let status = unsafe {
            (self.cl.clGetSupportedImageFormats)(
                self.context.raw(),
                ffi::CL_MEM_READ_WRITE,
                OBJECT_TYPES[shape.kind as usize],
                512,
                formats.as_mut_ptr().cast(),
                &mut count,
            )
        };
        let is_lacking = status == ffi::CL_SUCCESS && !formats.contains(&shape.format);
        if is_lacking { Err(Mistake::PixelFormat(shape.kind)) } else { Ok(()) }
    }

    /// An image of zeros, or of the buffer that it lies over. It takes no command, and so waits for none.
    pub fn image(&self, shape: &ImageShape, over: Option<&Mem>) -> Result<Mem> {
        self.check_format(shape)?;
        let format =
            ffi::cl_image_format { image_channel_order: shape.format[0], image_channel_data_type: shape.format[1] };
        let is_array = matches!(shape.kind, ImageKind::Image1dArray | ImageKind::Image2dArray);
        let sides = shape.kind.dimensions() - usize::from(is_array);
        let side = |axis: usize| if axis < sides { shape.size[axis] } else { 0 };
        let description = ffi::cl_image_desc {
            image_type: OBJECT_TYPES[shape.kind as usize],
            image_width: side(0),
            image_height: side(1),
            image_depth: side(2),
            image_array_size: if is_array { shape.size[sides] } else { 0 },
            image_row_pitch: shape.row_pitch,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: over.map_or(null_mut(), Mem::raw),
        };
        let mut zeros = over.is_none().then(|| host_zeros::<u8>(shape.bytes() as usize)).transpose()?;
        let (copies, pixels) =
            zeros.as_mut().map_or((0, null_mut()), |zeros| (ffi::CL_MEM_COPY_HOST_PTR, zeros.as_mut_ptr()));
        // SAFETY: the descriptions and any pixels, which fill the image, outlive the call; the new object is ours.
        unsafe {
            Mem::create(self.cl, "clCreateImage", |status| {
                (self.cl.clCreateImage)(
                    self.context.raw(),
                    ffi::CL_MEM_READ_WRITE | copies,
                    &format,
                    &description,
                    pixels.cast(),
                    status,
                )
            })
        }
    }
}

impl Queue {
    /// # Safety
    /// As for [`Self::write`], and `data` has the size of the whole image.
    pub unsafe fn write_image(&mut self, to: &Mem, shape: &ImageShape, data: *const [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.submit("clEnqueueWriteImage", |cl, queue, count, waits, event| unsafe {
            (cl.clEnqueueWriteImage)(
                queue,
                to.raw(),
                ffi::CL_FALSE,
                [0; 3].as_ptr(),
                shape.size.as_ptr(),
                0,
                0,
                data.cast(),
                count,
                waits,
                event,
            )
        })
    }

    /// # Safety
    /// As for [`Self::read`], and `data` has the size of the whole image.
    pub unsafe fn read_image(&mut self, from: &Mem, shape: &ImageShape, data: *mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        self.submit("clEnqueueReadImage", |cl, queue, count, waits, event| unsafe {
            (cl.clEnqueueReadImage)(
                queue,
                from.raw(),
                ffi::CL_FALSE,
                [0; 3].as_ptr(),
                shape.size.as_ptr(),
                0,
                0,
                data.cast(),
                count,
                waits,
                event,
            )
        })
    }
}
