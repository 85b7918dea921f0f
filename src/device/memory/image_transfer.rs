//! Fills and copies of images. Only the driver can make them, since a kernel converts the pixels that it moves.

use crate::device::api::handle::Mem;
use crate::device::queues::queue::Queue;
use crate::error::Result;
use crate::work::ImageTransfer;

/// The pixels that a transfer is about. A buffer's origin is not used: its argument starts at the first pixel.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Pixels {
    /// The origin in the source.
    pub from: [usize; 3],
    /// The origin in the target.
    pub to: [usize; 3],
    /// The size in pixels.
    pub region: [usize; 3],
    /// The colour of a fill.
    pub colour: [u8; 16],
}

impl Pixels {
    /// As the last argument of a transfer.
    pub fn to_bytes(self) -> Vec<u8> {
        [&self.colour, bytemuck::bytes_of(&[self.from, self.to, self.region])].concat()
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (&colour, places) = bytes.split_first_chunk()?;
        let [from, to, region] = bytemuck::try_pod_read_unaligned(places).ok()?;
        Some(Self { from, to, region, colour })
    }
}

impl ImageTransfer {
    pub(crate) fn call(self) -> &'static str {
        match self {
            Self::Fill => "clEnqueueFillImage",
            Self::Copy => "clEnqueueCopyImage",
            Self::FromBuffer => "clEnqueueCopyBufferToImage",
            Self::ToBuffer => "clEnqueueCopyImageToBuffer",
        }
    }
}

impl Queue {
    /// Each side comes with its start in bytes, which is 0 for an image. A fill does not use `from`.
    pub fn transfer_pixels(
        &mut self,
        transfer: ImageTransfer,
        (from, from_start): (&Mem, u64),
        (to, to_start): (&Mem, u64),
        pixels: &Pixels,
    ) -> Result<()> {
        let (from, from_start, to, to_start) = (from.raw(), from_start as usize, to.raw(), to_start as usize);
        let (from_pixel, to_pixel, region) = (pixels.from.as_ptr(), pixels.to.as_ptr(), pixels.region.as_ptr());
        // Drivers read the colour as a vector.
        let colour = u128::from_ne_bytes(pixels.colour);
        // SAFETY: the driver checks the kinds of the objects and all ranges, and copies the colour.
        self.submit(transfer.call(), |cl, queue, count, waits, event| unsafe {
            match transfer {
                ImageTransfer::Fill => (cl.clEnqueueFillImage)(
                    queue,
                    to,
                    (&raw const colour).cast(),
                    to_pixel,
                    region,
                    count,
                    waits,
                    event,
                ),
                ImageTransfer::Copy => {
                    (cl.clEnqueueCopyImage)(queue, from, to, from_pixel, to_pixel, region, count, waits, event)
                }
                ImageTransfer::FromBuffer => {
                    (cl.clEnqueueCopyBufferToImage)(queue, from, to, from_start, to_pixel, region, count, waits, event)
                }
                ImageTransfer::ToBuffer => {
                    (cl.clEnqueueCopyImageToBuffer)(queue, from, to, from_pixel, region, to_start, count, waits, event)
                }
            }
        })
    }
}
