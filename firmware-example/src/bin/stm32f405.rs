//! STM32F405 on its internal 16 MHz clock: USART1 at 115,200 baud, TX on PA9 and RX on PA10.
#![no_std]
#![no_main]

use core::cell::RefCell;

use cortex_m::interrupt::{self as critical, Mutex};
use cortex_m::peripheral::NVIC;
use embedded_hal_nb::nb::block;
use embedded_hal_nb::serial::{Read, Write};
use embedded_storage::nor_flash::{NorFlash, NorFlashErrorKind};
use heapless::spsc::{Producer, Queue};
use panic_halt as _;
use sharpbit_firmware::{Bytewise, impl_mapped_flash, serve};
use sharpbit_runtime::link::Clock;
use stm32f4xx_hal::flash::{FlashExt, UnlockedFlash, flash_sectors};
use stm32f4xx_hal::pac::{FLASH, Interrupt, Peripherals, TIM2, USART1, interrupt};
use stm32f4xx_hal::prelude::{_stm32f4xx_hal_gpio_GpioExt as _, _stm32f4xx_hal_rcc_RccExt as _};
use stm32f4xx_hal::rcc::{Enable, Rcc};
use stm32f4xx_hal::serial::{self, Rx, RxListen, Serial};
use stm32f4xx_hal::time::Bps;

/// What may arrive while an inference runs. With it, the host sends the next input meanwhile.
const QUEUE_BYTES: usize = 2047;

type Receiver = (Rx<USART1>, Producer<'static, u8>);
static RECEIVER: Mutex<RefCell<Option<Receiver>>> = Mutex::new(RefCell::new(None));

#[interrupt]
fn USART1() {
    critical::free(|token| {
        // A byte lost to an overrun or a full queue spoils its frame, and the host sends that again.
        if let Some((port, queue)) = RECEIVER.borrow(token).borrow_mut().as_mut()
            && let Ok(byte) = port.read()
        {
            let _ = queue.enqueue(byte);
        }
    });
}

/// TIM2 with no prescaler, which counts the core's cycles at this clock setting.
struct Cycles(TIM2);

impl Cycles {
    fn start(timer: TIM2, rcc: &mut Rcc) -> Self {
        TIM2::enable(rcc);
        timer.arr().write(|reload| reload.set(u32::MAX));
        timer.cr1().modify(|_, control| control.cen().set_bit());
        Self(timer)
    }
}

impl Clock for Cycles {
    fn now(&mut self) -> u32 {
        self.0.cnt().read().bits()
    }

    fn ticks_per_second(&self) -> u32 {
        16_000_000
    }
}

struct Sectors;
impl_mapped_flash!(Sectors);

impl Sectors {
    const START: u32 = 0x0800_0000;

    fn change<T>(work: impl FnOnce(&mut UnlockedFlash) -> T) -> T {
        // SAFETY: nothing else uses the controller.
        let mut flash = unsafe { FLASH::steal() };
        let outcome = work(&mut flash.unlocked());
        // The data cache may hold what was erased, and it resets only while it is off.
        let was = flash.acr().read().dcen().bit();
        flash.acr().modify(|_, access| access.dcen().clear_bit());
        flash.acr().modify(|_, access| access.dcrst().set_bit());
        flash.acr().modify(|_, access| access.dcrst().clear_bit());
        flash.acr().modify(|_, access| access.dcen().bit(was));
        outcome
    }
}

impl NorFlash for Sectors {
    const WRITE_SIZE: usize = UnlockedFlash::WRITE_SIZE;
    const ERASE_SIZE: usize = UnlockedFlash::ERASE_SIZE;

    /// The HAL's own `NorFlash` reads the register of the flash's size, which QEMU lacks.
    fn erase(&mut self, start: u32, end: u32) -> Result<(), NorFlashErrorKind> {
        flash_sectors(1 << 20, false)
            .filter(|sector| (start..end).contains(&(Self::START + sector.offset as u32)))
            .try_for_each(|sector| Self::change(|flash| flash.erase(sector.number)))
            .or(Err(NorFlashErrorKind::Other))
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), NorFlashErrorKind> {
        Self::change(|flash| flash.program((address - Self::START) as usize, bytes.iter()))
            .or(Err(NorFlashErrorKind::Other))
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    static mut MEMORY: [u32; 120 * 256] = [0; 120 * 256];
    static mut QUEUE: Queue<u8, { QUEUE_BYTES + 1 }> = Queue::new();

    let chip = Peripherals::take().expect("taken once");
    // The core starts on its 16 MHz oscillator.
    let mut rcc = chip.RCC.constrain();
    let pins = chip.GPIOA.split(&mut rcc);
    let config = serial::Config::default().baudrate(Bps(115_200));
    let port: Serial<_> =
        Serial::new(chip.USART1, (pins.pa9, pins.pa10), config, &mut rcc).expect("a valid rate");
    let ((mut port, mut receiver), (producer, mut queue)) = (port.split(), QUEUE.split());
    receiver.listen();
    critical::free(|token| RECEIVER.borrow(token).replace(Some((receiver, producer))));
    // SAFETY: no critical section here rests on this interrupt being masked.
    unsafe { NVIC::unmask(Interrupt::USART1) };

    let port =
        Bytewise::new(|| queue.dequeue(), |byte| block!(port.write(byte)).unwrap_or_default());
    serve(port, QUEUE_BYTES as u32, Cycles::start(chip.TIM2, &mut rcc), MEMORY, Sectors)
}
