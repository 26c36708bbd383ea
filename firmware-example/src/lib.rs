//! What the boards share: where the model is, and the loop that answers the host.
//!
//! The firmware has every kernel for its core, and runs whichever image is written to a slot in flash. With the feature
//! `upload`, that flash is two slots, and the host can send a new model. Built with `SHARPBIT_IMAGE` set to the
//! absolute path of a device image, it embeds that image instead, and links only the kernels that the image uses.
#![no_std]

mod flash;
mod port;

use core::cell::RefCell;
use embedded_io::{Read, ReadReady, Write};
use embedded_storage::nor_flash::NorFlash;
use sharpbit_runtime::link::upload::{self, Terms};
use sharpbit_runtime::link::{Clock, Responder};
use sharpbit_runtime::{Error, Kernels, Model};

pub use flash::{Ram, slot};
pub use port::Bytewise;

#[cfg(all(embedded_image, feature = "upload"))]
compile_error!("with `upload` the model is in a slot, so leave SHARPBIT_IMAGE unset");

#[cfg(embedded_image)]
fn model() -> Result<Model<'static>, Error> {
    const IMAGE: &[u8] = sharpbit_runtime::include_image!(env!("SHARPBIT_IMAGE"));
    static KERNELS: Kernels = Kernels::for_image(IMAGE);
    Model::load(IMAGE, &KERNELS)
}

#[cfg(not(embedded_image))]
fn model() -> Result<Model<'static>, Error> {
    Model::load(slot(), &Kernels::NATIVE)
}

/// `port` keeps `queue_bytes` that arrive during an inference. An error on it spoils a frame, which the host sends again.
///
/// The offsets of `flash_driver` are the core's addresses.
pub fn serve(
    mut port: impl Read + ReadReady + Write,
    queue_bytes: u32,
    mut clock: impl Clock,
    memory: &mut [u32],
    flash_driver: impl NorFlash,
) -> ! {
    if cfg!(feature = "upload") {
        let flash_driver = RefCell::new(flash_driver);
        let mut slots = flash::create_slots(&flash_driver);
        loop {
            let (model, spare) =
                upload::open(&mut slots, Terms { kernels: &Kernels::NATIVE, ..Terms::ANY });
            let mut responder = Responder::new(model, memory, &mut clock)
                .with_queue(queue_bytes)
                .with_uploads(spare);
            while !responder.has_new_model() {
                let _ = responder.poll(&mut port);
            }
        }
    }
    let mut responder = Responder::new(model(), memory, clock).with_queue(queue_bytes);
    loop {
        let _ = responder.poll(&mut port);
    }
}
