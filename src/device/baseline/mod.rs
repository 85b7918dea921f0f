//! What only the benchmark needs: other kinds of queue, sub-devices, command buffers, and timing.

mod command_buffer;
mod queues;
mod timing;

pub(crate) use command_buffer::CommandBuffer;
