//! Rearrangements of a tensor's values: slices, transposes, broadcasts and the like.

use sharpbit_model::limits::{MAX_SIDE, MAX_WEIGHTS};

use super::fault::{Result, damaged};

/// For each axis of the output, what each of its indices adds to the offset of the value in the input.
pub type Offsets = Vec<Vec<usize>>;

/// Returns the offsets that copy a tensor as it is.
pub fn copy_all(dims: &[usize]) -> Offsets {
    let list_offsets = |axis: usize| {
        let stride: usize = dims[axis + 1..].iter().product();
        Vec::from_fn(dims[axis], |index| index * stride)
    };
    Vec::from_fn(dims.len(), list_offsets)
}

/// Keeps these `indices` of `axis`, in their order.
pub fn select(
    offsets: &mut Offsets,
    axis: usize,
    indices: impl IntoIterator<Item = i64>,
) -> Result<()> {
    let all = offsets.get_mut(axis).ok_or_else(|| damaged("an axis is out of range"))?;
    let selected = indices
        .into_iter()
        .take(MAX_WEIGHTS)
        .map(|index| all.get(usize::try_from(index).ok()?).copied());
    *all = selected.collect::<Option<_>>().ok_or("an index that is out of range")?;
    Ok(())
}

/// Keeps `begin..end` of `axis` in steps of `step`, as Python does.
pub fn slice(offsets: &mut Offsets, axis: usize, [begin, end]: [i64; 2], step: i64) -> Result<()> {
    let len = offsets.get(axis).map_or(0, Vec::len) as i64;
    let [min, max] = if step > 0 { [0, len] } else { [-1, len - 1] };
    let [begin, end] =
        [begin, end].map(|index| if index < 0 { index + len } else { index }.clamp(min, max));
    let indices = (0..len).map(|count| begin.saturating_add(step.saturating_mul(count)));
    select(
        offsets,
        axis,
        indices.take_while(|index| (end.saturating_sub(*index)).signum() == step.signum()),
    )
}

pub fn transpose(dims: &[usize], axes: &[usize]) -> Result<Offsets> {
    let is_permutation =
        axes.len() == dims.len() && (0..dims.len()).all(|axis| axes.contains(&axis));
    is_permutation.ok_or_else(|| damaged("the axes are no permutation"))?;
    let offsets = copy_all(dims);
    Ok(axes.iter().map(|&axis| offsets[axis].clone()).collect())
}

/// Repeats the axes of length 1, and those that `dims` lacks, to fill `output_dims`.
pub fn broadcast(dims: &[usize], output_dims: &[usize]) -> Result<Offsets> {
    let mut all = copy_all(dims);
    let mut offsets = Vec::new();
    for &len in output_dims.iter().rev() {
        let axis = all.pop().unwrap_or(vec![0]);
        [1, len]
            .contains(&axis.len())
            .ok_or_else(|| damaged("the operands' sizes do not match"))?;
        offsets.insert(0, axis.repeat(len / axis.len()));
    }
    all.iter()
        .all(|axis| axis.len() == 1)
        .ok_or_else(|| damaged("an operand is larger than the output"))?;
    Ok(offsets)
}

pub fn get_dims(offsets: &Offsets) -> Vec<usize> {
    offsets.iter().map(Vec::len).collect()
}

/// Returns the index of each output in an input of `input_len` values.
pub fn list_indices(offsets: &Offsets, input_len: usize) -> Result<Vec<u32>> {
    let len = offsets.iter().map(Vec::len).fold(1, usize::saturating_mul);
    (1..=MAX_WEIGHTS).contains(&len).ok_or("a tensor that is empty or too large")?;
    let add_axis = |starts: Vec<u32>, axis: &Vec<usize>| {
        starts
            .iter()
            .flat_map(|start| axis.iter().map(move |&offset| start + offset as u32))
            .collect()
    };
    let indices: Vec<u32> = offsets.iter().fold(vec![0], add_axis);
    indices
        .iter()
        .all(|&index| (index as usize) < input_len)
        .ok_or_else(|| damaged("a tensor is too short"))?;
    Ok(indices)
}

/// Returns the index of an `axis` that may count from the end.
pub fn resolve_axis(axis: impl Into<i64>, rank: usize) -> Result<usize> {
    let axis = axis.into();
    let index = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    index.filter(|&index| index < rank).ok_or_else(|| damaged("an axis is out of range"))
}

pub fn to_sizes<T: TryInto<usize>>(pair: [T; 2]) -> Result<[usize; 2]> {
    let sizes = pair.map(|size| size.try_into().unwrap_or(0));
    let is_in_range = sizes.iter().all(|size| (1..=MAX_SIDE).contains(size));
    is_in_range.then_some(sizes).ok_or("a size or a step that is out of range".into())
}

/// Returns the zeros before and after each axis.
pub fn to_amounts(pairs: impl IntoIterator<Item = [i64; 2]>) -> Result<Vec<[usize; 2]>> {
    let is_in_range =
        |pair: &[i64; 2]| pair.iter().all(|amount| (0..=MAX_SIDE as i64).contains(amount));
    let amounts = pairs
        .into_iter()
        .map(|pair| is_in_range(&pair).then(|| pair.map(|amount| amount as usize)));
    amounts.collect::<Option<_>>().ok_or("amounts that are out of range".into())
}
