//! Checked, timed exchanges of a pattern, through the transport that halos take.

use super::{BlockWindow, Communicator, Endpoint, Exchange, ExchangeBlock, ReduceOperation, Route, Transfer};
use crate::device::{Buffer, Device, Stream, Window};
use crate::error::{Error, Result};
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Partners {
    pub to: usize,
    pub from: usize,
}

/// An exchange to be timed, from one `device` of each rank by one `route`. A rank without `partners` only waits.
pub struct LinkProbe<'a> {
    pub comm: &'a Communicator,
    pub device: &'a Device,
    pub route: Route,
    pub partners: Option<Partners>,
}

/// The latency between two ranks in seconds, and their bandwidth in bytes per second in each direction.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct LinkSpeed {
    pub latency: f64,
    pub bandwidth: f64,
}

impl LinkProbe<'_> {
    /// The median time in which the slowest rank sends and receives `bytes`. It is an error if other
    /// bytes arrive than were sent. Every rank calls this.
    pub fn seconds(&self, bytes: usize, trials: usize) -> Result<f64> {
        let Self { comm, device, route, partners } = *self;
        let extent = [bytes, 1, 1];
        let half = |n: usize| Window::packed(extent).moved([n * bytes, 0, 0]);
        let pattern = |rank: usize| (0..bytes).map(|n| (n + n / 251 + 7 * rank) as u8).collect::<Vec<_>>();
        let set_up = || {
            // The first half of the buffer is sent, and the second received.
            let (stream, buffer) = (Stream::new(device)?, Buffer::on(device, 2 * bytes)?);
            stream.fill(&buffer, 0)?;
            stream.upload((&buffer, half(0)), &pattern(comm.rank()), extent)?;
            let here = |n| Endpoint::Here(BlockWindow { block: 0, window: half(n) });
            let sent = partners.map(|ranks| Transfer { from: here(0), to: Endpoint::Rank(ranks.to), extent });
            let received = partners.map(|ranks| Transfer { from: Endpoint::Rank(ranks.from), to: here(1), extent });
            let transfers: Vec<_> = sent.into_iter().chain(received).collect();
            let block = ExchangeBlock { device, stream: &stream, buffer: &buffer };
            let exchange = Exchange::new(comm, &[block], &transfers, route)?;
            Ok((exchange, stream, buffer))
        };
        let (mut exchange, stream, buffer) = comm.agree(set_up())?;
        let mut once = || {
            comm.barrier();
            let start = Instant::now();
            exchange.run(&[ExchangeBlock { device, stream: &stream, buffer: &buffer }])?;
            stream.synchronize().map(|()| start.elapsed().as_nanos() as i64)
        };
        // The first exchange sets up connections and registers memory.
        let mut times = comm.or_abort((0..=trials).map(|_| once()).collect::<Result<Vec<_>>>())?.split_off(1);

        let mut received = vec![0; bytes];
        comm.agree(stream.download(&mut received, (&buffer, half(1)), extent).and_then(|()| match partners {
            Some(Partners { from, .. }) if received != pattern(from) => {
                Err(Error::system(format!("a {} message from rank {from} arrived with other bytes", route.name())))
            }
            _ => Ok(()),
        }))?;
        comm.all_reduce(&mut times, ReduceOperation::Max);
        times.sort_unstable();
        Ok(1e-9 * times[trials / 2] as f64)
    }

    /// Measures latency and bandwidth, with messages that grow until they can be timed. Every rank calls this.
    pub fn link(&self) -> Result<LinkSpeed> {
        const LONG_ENOUGH: f64 = 0.05;
        const MOST_BYTES: usize = 16 << 20;
        let (latency, mut bytes) = (self.seconds(8, 31)?, 1 << 20);
        loop {
            let seconds = self.seconds(bytes, 5)?;
            if seconds > LONG_ENOUGH || bytes >= MOST_BYTES {
                return Ok(LinkSpeed { latency, bandwidth: bytes as f64 / seconds });
            }
            bytes *= 4;
        }
    }
}
