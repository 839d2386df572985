//! Measures the bandwidth of copies within a device, between it and the host, and between two devices.

use super::{Buffer, Device, Stream, Window, tuner};
use crate::error::Result;

/// The size of a copy, which is well beyond any cache.
const BYTES: usize = 128 << 20;

/// Bytes per second from `from` to `to`, on a stream of `device`.
fn copying(device: &Device, to: &Buffer, from: &Buffer) -> Result<f64> {
    let (stream, extent) = (Stream::new(device)?, [BYTES, 1, 1]);
    let whole = Window::packed(extent);
    stream.fill(from, 1)?;
    Ok(BYTES as f64 / tuner::time(&stream, || stream.copy((to, whole), (from, whole), extent))?)
}

/// Bytes read plus bytes written per second in the device's own memory. The CPU uses one thread.
pub fn within(device: &Device) -> Result<f64> {
    Ok(2.0 * copying(device, &Buffer::on(device, BYTES)?, &Buffer::on(device, BYTES)?)?)
}

/// Bytes per second between the device and pinned memory, in the slower direction.
pub fn with_host(device: &Device) -> Result<f64> {
    let (on_device, host) = (Buffer::on(device, BYTES)?, Buffer::staging(device, BYTES)?);
    Ok(copying(device, &on_device, &host)?.min(copying(device, &host, &on_device)?))
}

/// Bytes per second from one GPU to another, and whether they go directly.
pub fn between(from: &Device, to: &Device) -> Result<(f64, bool)> {
    let direct = from.gpu().zip(to.gpu()).map_or(Ok(false), |(from, to)| from.enable_peer_access(to))?;
    Ok((copying(from, &Buffer::on(to, BYTES)?, &Buffer::on(from, BYTES)?)?, direct))
}
