//! What a board's flash should hold, and the ways to get it there.

pub mod probe;

use std::collections::BTreeMap;

use ihex::Record;
use object::LittleEndian;
use object::elf::PT_LOAD;
use object::read::elf::{ElfFile32, ProgramHeader};
use sharpbit_model::{Error, Result, ensure, error};
use sharpbit_runtime::link::upload::{BLOCK_BYTES, first_record};
use zerocopy::IntoBytes;

use crate::board::Board;
use crate::cross::Part;
use crate::cross::firmware::Firmware;

/// The RP2040's boot ROM miswrites a UF2 file that has only part of a sector.
const PAGE: usize = 4096;
const UF2_PAYLOAD: usize = 256;
/// What every programmer takes.
const HEX_PAYLOAD: usize = 16;

/// Whole pages, by address.
#[derive(Default)]
pub struct Contents(BTreeMap<usize, [u8; PAGE]>);

impl Contents {
    /// The board's firmware, with `image` in its slot.
    pub fn new(board: Board, image: &[u8], uploads: bool) -> Result<Self> {
        let (mut contents, spec) = (Self::default(), board.spec());
        let firmware = Firmware { board, uploads }.get()?;
        for header in
            ElfFile32::<LittleEndian>::parse(&*firmware).map_err(Error::wrap)?.elf_program_headers()
        {
            if header.p_type(LittleEndian) == PT_LOAD {
                let bytes = header
                    .data(LittleEndian, &*firmware)
                    .map_err(|()| error!(External, "the firmware's file is cut short"))?;
                contents.put(header.p_paddr(LittleEndian) as usize, bytes);
            }
        }
        ensure!(
            contents.0.range(spec.slot..spec.slot + spec.slot_bytes).next().is_none(),
            External,
            "the {board} firmware has grown into its model's slot. Move the slot, in its memory map and in `Board::spec`"
        );
        if uploads {
            contents.put(spec.slot, &[first_record().as_bytes(), image].concat());
            // A model that was uploaded earlier would pass for a newer one.
            contents.put(spec.slot + spec.half_bytes, &[0; BLOCK_BYTES]);
        } else {
            contents.put(spec.slot, image);
        }
        Ok(contents)
    }

    fn put(&mut self, start: usize, bytes: &[u8]) {
        for (address, &byte) in (start..).zip(bytes) {
            self.0.entry(address - address % PAGE).or_insert([0xff; PAGE])[address % PAGE] = byte;
        }
    }

    fn pieces(&self, len: usize) -> impl Iterator<Item = (usize, &[u8])> {
        self.0.iter().flat_map(move |(&start, page)| (start..).step_by(len).zip(page.chunks(len)))
    }

    /// As Intel HEX.
    pub fn hex(&self) -> String {
        let (mut records, mut segment) = (Vec::new(), None);
        for (address, bytes) in self.pieces(HEX_PAYLOAD) {
            let upper = (address >> 16) as u16;
            if segment.replace(upper) != Some(upper) {
                records.push(Record::ExtendedLinearAddress(upper));
            }
            records.push(Record::Data { offset: address as u16, value: bytes.to_vec() });
        }
        records.push(Record::EndOfFile);
        ihex::create_object_file_representation(&records).expect("short records, and one end")
    }

    pub fn uf2(&self, family: u32) -> Vec<u8> {
        let count = self.pieces(UF2_PAYLOAD).count();
        let block = |(index, (address, bytes))| uftwo::Block {
            flags: uftwo::Flags::FamilyId,
            board_family_id_or_file_size: family,
            ..uftwo::Block::new(index, count, bytes, address)
        };
        Vec::from_iter(self.pieces(UF2_PAYLOAD).enumerate().map(block)).as_bytes().to_vec()
    }
}
