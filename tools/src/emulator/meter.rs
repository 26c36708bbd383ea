//! Running device images on the meter firmware, which `firmware-example/src/bin/meter.rs` describes.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use sharpbit_compiler::pack::Image;
use sharpbit_model::atomic::temporary::TemporaryDirectory;
use sharpbit_model::{Error, Result, bail, ensure, error};
use sharpbit_runtime::kernels::KernelSet;
use sharpbit_runtime::{Answer, LabelSet, MAX_LABELS};

pub use super::trace::{Cost, WaitModel};
use super::{Machine, trace};
use crate::cross::firmware;

const PATIENCE: Duration = Duration::from_secs(900);

/// Marks end the harness's work, and then the checks before the first step.
pub const PREAMBLE_SEGMENTS: usize = 2;

pub struct Meter {
    machine: Machine,
    qemu: Vec<&'static str>,
    folder: TemporaryDirectory,
    mark: u64,
    /// The runtime's code and constants, as linked.
    pub code_bytes: usize,
    /// The address after them.
    pub code_end: usize,
}

/// An image, and raw inputs for it.
pub type Job<'a> = (&'a Image, &'a [u8]);

/// One inference.
#[derive(Clone, Debug)]
pub struct Run {
    pub labels: LabelSet,
    pub log_odds: i32,
    pub unfamiliar: bool,
    pub scores: Vec<i32>,
    pub stack_bytes: usize,
    /// By node, if it was traced.
    pub costs: Vec<Cost>,
}

impl Run {
    pub fn answer(&self) -> Answer<'_> {
        Answer {
            labels: self.labels,
            scores: &self.scores,
            log_odds: self.log_odds,
            unfamiliar: self.unfamiliar,
        }
    }
}

impl Meter {
    /// Builds the meter with these kernels.
    pub fn build(machine: Machine, kernels: KernelSet) -> Result<Self> {
        let qemu = machine.command_line()?;
        let (folder, bytes) = (TemporaryDirectory::new()?, firmware::meter(&machine, kernels)?);
        fs::write(folder.path().join("meter"), &bytes)?;
        let elf = object::File::parse(&*bytes).map_err(Error::wrap)?;
        let mark = elf
            .symbol_by_name("sharpbit_mark")
            .ok_or_else(|| error!(External, "the meter has no mark"))?
            .address()
            & !1;

        let in_flash = |section: &object::Section| {
            matches!(section.kind(), SectionKind::Text | SectionKind::ReadOnlyData)
                && matches!(section.name(), Ok(".text" | ".rodata"))
        };
        let of_harness = |symbol: &object::Symbol| {
            symbol
                .name()
                .is_ok_and(|name| name.contains("5meter7harness") || name.contains("semihosting"))
        };
        let all: u64 = elf.sections().filter(in_flash).map(|section| section.size()).sum();
        let harness: u64 = elf.symbols().filter(of_harness).map(|symbol| symbol.size()).sum();
        let ends =
            elf.sections().filter(in_flash).map(|section| section.address() + section.size());
        let code_end = ends.max().unwrap_or(0) as usize;
        Ok(Self { machine, qemu, folder, mark, code_bytes: (all - harness) as usize, code_end })
    }

    /// Runs each input of each job.
    pub fn run(&self, jobs: &[Job]) -> Result<Vec<Run>> {
        self.run_jobs(jobs, false, None)
    }

    /// Also counts every instruction, which is much slower. Each inference has [`PREAMBLE_SEGMENTS`], and then one for each step.
    pub fn trace(
        &self,
        job: Job,
        wait_model: Option<&mut (dyn WaitModel + Send)>,
    ) -> Result<Vec<Run>> {
        self.run_jobs(&[job], true, wait_model)
    }

    fn run_jobs(
        &self,
        jobs: &[Job],
        traced: bool,
        wait_model: Option<&mut (dyn WaitModel + Send)>,
    ) -> Result<Vec<Run>> {
        let images: Vec<&Image> = jobs
            .iter()
            .flat_map(|&(image, raw)| {
                raw.chunks(image.summary.input_bytes as usize).map(move |_| image)
            })
            .collect();
        let slot = slot_of(jobs);
        ensure!(
            slot.len() <= self.machine.slot_bytes,
            External,
            "the model and its inputs take {} bytes, and the emulator has room for {}. Use fewer inputs",
            slot.len(),
            self.machine.slot_bytes
        );
        fs::write(self.folder.path().join("slot"), slot)?;
        let mut segments = self.emulate(traced, wait_model)?.into_iter();

        let results = fs::read(self.folder.path().join("results"))?;
        let mut words = results.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let run = |image: &Image| {
            let stack_bytes = words.next()? as usize;
            let labels =
                LabelSet::from_words(&words.by_ref().take(MAX_LABELS / 32).collect::<Vec<_>>());
            let (log_odds, unfamiliar) = (words.next()?.cast_signed(), words.next()? != 0);
            let scores =
                words.by_ref().take(image.summary.outputs as usize).map(u32::cast_signed).collect();
            let mut costs = vec![Cost::default(); if traced { image.nodes.len() } else { 0 }];
            if traced {
                // The checks count for the first step's node.
                segments.next()?;
                for step in image.steps.first().into_iter().chain(&image.steps) {
                    costs[step.node] += segments.next()?;
                }
            }
            Some(Run { labels, log_odds, unfamiliar, scores, stack_bytes, costs })
        };
        images
            .into_iter()
            .map(run)
            .collect::<Option<_>>()
            .ok_or_else(|| error!(External, "the meter stopped early"))
    }

    /// Gives the cost of what comes before each mark.
    fn emulate(
        &self,
        traced: bool,
        wait_model: Option<&mut (dyn WaitModel + Send)>,
    ) -> Result<Vec<Cost>> {
        let mut qemu = Command::new(self.qemu[0])
            .args(&self.qemu[1..])
            .args([
                "-kernel",
                "meter",
                "-device",
                &format!("loader,file=slot,addr={:#x},force-raw=on", self.machine.slot),
            ])
            .args(["-serial", "none", "-semihosting-config", "enable=on,target=native"])
            .args(if traced { &["-d", "in_asm,exec,nochain"][..] } else { &[] })
            .current_dir(self.folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut log = BufReader::with_capacity(1 << 16, qemu.stderr.take().expect("piped"));
        let (core, mark) = (self.machine.cpu.core(), self.mark);
        let segments = thread::scope(|scope| {
            let reader = scope.spawn(move || {
                // If QEMU cannot start, this is all that it says.
                let start =
                    String::from_utf8_lossy(log.fill_buf()?).chars().take(500).collect::<String>();
                Ok((trace::segments(log, core, mark, wait_model)?, start))
            });
            let deadline = Instant::now() + PATIENCE;
            while !reader.is_finished() && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(5));
            }
            let segments = if reader.is_finished() {
                reader.join().expect("the reader does not panic")
            } else {
                Err(error!(
                    External,
                    "the emulator did not finish within {} seconds. Use fewer inputs",
                    PATIENCE.as_secs()
                ))
            };
            // This ends the log, for which the scope waits.
            if segments.is_err() {
                qemu.kill()?;
            }
            segments
        });
        let (status, (segments, said)) = (qemu.wait()?, segments?);
        match status.code() {
            Some(0) => Ok(segments),
            Some(3) => bail!(External, "the runtime refused the device image"),
            Some(4) => {
                bail!(
                    External,
                    "the model needs more RAM than the emulated {} has",
                    self.machine.name
                )
            }
            Some(5) => bail!(External, "the runtime wrote outside its arena"),
            Some(7) => bail!(External, "the emulated core faulted"),
            _ => bail!(External, "QEMU failed ({status}): {said}"),
        }
    }
}

fn slot_of(jobs: &[Job]) -> Vec<u8> {
    let mut slot = Vec::new();
    let mut put = |bytes: &[u8]| {
        slot.extend(bytes);
        slot.resize(slot.len().next_multiple_of(4), 0);
    };
    for (image, raw) in jobs {
        let inputs = raw.chunks(image.summary.input_bytes as usize);
        [image.bytes().len(), inputs.len()]
            .into_iter()
            .for_each(|number| put(&(number as u32).to_le_bytes()));
        [image.bytes()].into_iter().chain(inputs).for_each(&mut put);
    }
    put(&[0; 4]);
    slot
}
