//! What firmware says of a classifier that is not a sharpbit model.

use sharpbit_model::layout::Layout;
use sharpbit_runtime::image::Summary;
use sharpbit_runtime::link::{MAX_NAME_BYTES, Reply, Request};
use sharpbit_runtime::reference::layers::Shape;

use super::{Device, LinkError};

/// A device that sends more names than this is not ending them.
const MOST_NAME_BYTES: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub label_names: Vec<String>,
    /// Each input has just one label.
    pub one_class: bool,
    pub layout: Layout,
}

impl Signature {
    pub(super) fn send_request(device: &mut Device, summary: Summary) -> Result<Self, LinkError> {
        let mut names = Vec::new();
        let last = loop {
            match device.send_request(Request::Describe(names.len() as u32))? {
                Reply::Description(part) if names.len() < MOST_NAME_BYTES => {
                    names.extend_from_slice(&part.names);
                    if part.names.len() < MAX_NAME_BYTES {
                        break part;
                    }
                }
                _ => return Err(LinkError::Unexpected),
            }
        };
        let label_names: Vec<String> =
            String::from_utf8_lossy(&names).split(',').map(|name| name.trim().to_owned()).collect();
        let bytes =
            last.shape.into_iter().try_fold(summary.reading.size() as u32, u32::checked_mul);
        if (label_names.len(), bytes) != (summary.labels as usize, Some(summary.input_bytes)) {
            return Err(LinkError::Unexpected);
        }
        if let Some(index) =
            (0..label_names.len()).find(|&index| label_names[..index].contains(&label_names[index]))
        {
            return Err(LinkError::LabelTwice(label_names[index].clone()));
        }
        let [height, width, channels] = last.shape.map(|side| side as usize);
        let layout = Layout { reading: summary.reading, shape: Shape { height, width, channels } };
        Ok(Self { label_names, one_class: last.one_class, layout })
    }
}
