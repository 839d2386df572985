//! The messages of an emulated rank, each of which comes back to it as a neighbour's.

use super::message::{Carrier, Message, Partner};
use crate::comm::{Route, Transport};
use crate::device::Device;
use std::mem::discriminant;

/// Orders the messages of an emulated rank so that the n-th one in is the echo of the n-th one out, which has the same
/// size and carrier. A halo comes back to its own block, from the same neighbour if that fits. A message of atoms comes
/// back to the block that receives from its partner. Any without a match are left out.
pub fn match_messages(outgoing: &mut Vec<Message>, incoming: &mut Vec<Message>) {
    let is_local = |message: &mut Message| matches!(message.carrier, Carrier::Events);
    let [local_out, local_in]: [Vec<_>; 2] =
        [&mut *outgoing, incoming].map(|all| all.extract_if(.., is_local).collect());
    let fits = |sent: &Message, echo: &Message| {
        (sent.block == echo.block || sent.partner == echo.partner)
            && discriminant(&sent.carrier) == discriminant(&echo.carrier)
            && sent.boxes.iter().map(|(_, extent)| extent).eq(echo.boxes.iter().map(|(_, extent)| extent))
    };
    let mut unpaired = std::mem::take(incoming);
    outgoing.retain_mut(|sent| {
        let alike = unpaired.iter().enumerate().filter(|(_, echo)| fits(sent, echo));
        let best = alike.min_by_key(|(_, echo)| (echo.block != sent.block, echo.partner != sent.partner));
        let Some(mut echo) = best.map(|(number, _)| number).map(|number| unpaired.remove(number)) else { return false };
        if echo.block != sent.block && matches!(sent.carrier, Carrier::Mpi(_)) {
            (sent.echo_block, echo.echo_block) = (Some(echo.block), Some(echo.block));
        }
        incoming.push(echo);
        true
    });
    outgoing.extend(local_out);
    incoming.extend(local_in);
}

/// Sends an emulated message over the modelled network, if it leaves the node.
///
/// A network card moves a GPU's messages without the host's help, whereas MPI would copy a message to its own rank
/// with the thread that drives the GPU. So the copy engine puts such a message where its `echo` is received.
/// A short one, or one that comes back to another block, is packed straight into that place.
pub fn connect(transport: &Transport, device: &Device, sent: &mut Message, echo: &mut Message) {
    let (Carrier::Mpi(sending), Carrier::Mpi(receiving), Partner::Remote(other)) =
        (&mut sent.carrier, &mut echo.carrier, sent.partner)
    else {
        return;
    };
    sending.arrivals = (!transport.is_on_node(other.rank)).then(Vec::new);
    if device.gpu().is_some() {
        (sending.has_contents, receiving.has_contents) = (false, false);
        let is_direct = sent.staged.is_none() && (transport.routes().mpi == Route::Staged || sent.echo_block.is_some());
        *(if is_direct { &mut sent.packed } else { &mut sent.staged }) = echo.outer().cloned();
    }
}
