//! The settings that some kernels have at the start of their parameters.

use zerocopy::{FromBytes, Immutable, IntoBytes};

macro_rules! headers {
    ($(#[doc = $doc:literal] $name:ident { #[doc = $field_doc:literal] $field:ident })*) => {$(
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
        #[repr(C)]
        pub struct $name {
            #[doc = $field_doc]
            pub $field: u32,
        }
    )*};
}

headers! {
    /// For a convolution in tiles of pixels.
    TileHeader {
        /// The most pixels that the kernel may gather at once.
        max_pixels
    }
    /// For a kernel that turns sums into activations.
    RequantizeHeader {
        /// Not 0 if one requantization serves for all channels.
        is_shared
    }
    /// For the kernel that turns activations into scores.
    OutputsHeader {
        /// The activation whose score is 0.
        offset
    }
    /// For the decoder of a list of categories.
    ListHeader {
        /// Not 0 if the answer of another decoder is one more candidate.
        follows_search
    }
    /// For the decoder of a repetition code.
    VotesHeader {
        /// Not 0 to decide by majority, and not by the sum of scores.
        is_hard
    }
    /// For a decoder that limits the size of a category.
    CountHeader {
        /// The most labels that can be true.
        max_labels
    }
}
