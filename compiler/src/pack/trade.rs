//! Choosing a kernel for each layer, where a faster one may take more flash.
//!
//! Trades are ranked by estimates alone, so that only a few images are built however many layers there are.

use sharpbit_model::Result;
use sharpbit_model::target::Core;
use sharpbit_runtime::kernels::KernelSet;

use super::choice::Choice;
use super::kernels::footprint;

/// Whether a plan that is `speedup` times as fast is worth `growth` times the flash or RAM. Doubling needs 15% more speed.
pub fn is_worthwhile(speedup: f64, growth: f64) -> bool {
    speedup > libm::pow(growth.max(1.0), 0.2)
}

/// Each node's choices, fastest first.
pub struct Trader<'a> {
    pub choices: &'a [Vec<Choice>],
    pub core: Core,
}

/// An index into each node's choices.
type Selection = Vec<usize>;

impl Trader<'_> {
    fn get_choices(&self, selection: &[usize]) -> impl Iterator<Item = Option<Choice>> {
        self.choices.iter().zip(selection).map(|(choices, &index)| choices.get(index).copied())
    }

    fn estimate_cycles(&self, selection: &[usize]) -> f64 {
        self.get_choices(selection).flatten().map(|choice| choice.cost.cycles).sum()
    }

    /// Counts the weights and the code of the selected kernels.
    fn estimate_bytes(&self, selection: &[usize]) -> f64 {
        let choices = || self.get_choices(selection).flatten();
        let kernels = KernelSet::from_iter(choices().map(|choice| choice.kernel));
        choices().map(|choice| choice.cost.bytes).sum::<f64>()
            + footprint(self.core, kernels.iter()).code as f64
    }

    /// Returns the trade that loses the fewest cycles for each byte that it saves: that rate, its node and its choice.
    fn find_cheapest_trade(&self, selection: &[usize]) -> Option<(f64, usize, usize)> {
        let trades = self.choices.iter().zip(selection).enumerate().flat_map(
            |(node, (choices, &current))| {
                choices.iter().enumerate().filter_map(move |(index, Choice { cost, .. })| {
                    let current = choices[current].cost;
                    let saving = current.bytes - cost.bytes;
                    (saving > 0.0).then(|| ((cost.cycles - current.cycles) / saving, node, index))
                })
            },
        );
        trades.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Returns the selection for no limit, and then the one after each further trade.
    fn list_selections(&self) -> Vec<Selection> {
        let mut selections = vec![vec![0; self.choices.len()]];
        while let Some(last) = selections.last()
            && let Some((rate, node, index)) = self.find_cheapest_trade(last)
        {
            let mut next = last.clone();
            next[node] = index;
            let saving =
                self.choices[node][last[node]].cost.bytes - self.choices[node][index].cost.bytes;
            let (cycles, bytes) = (self.estimate_cycles(last), self.estimate_bytes(last));
            if selections.len() == 1
                && !is_worthwhile(1.0 + rate * saving / cycles, bytes / (bytes - saving))
            {
                selections.clear();
            }
            selections.push(next);
        }
        selections
    }

    /// Returns the fastest result that is found within a limit, or else the smallest.
    ///
    /// `build` gets each node's choice, and `get_excess` says by how many bytes a result is over the limit, or under it if negative.
    pub fn build_within<T>(
        &self,
        build: impl Fn(&[Option<Choice>]) -> Result<T>,
        get_excess: impl Fn(&T) -> f64,
    ) -> Result<T> {
        let build = |selection: &[usize]| build(&Vec::from_iter(self.get_choices(selection)));
        let selections = self.list_selections();
        let sizes =
            Vec::from_iter(selections.iter().map(|selection| self.estimate_bytes(selection)));
        let (mut position, mut best) = (0, build(&selections[0])?);
        let mut excess = get_excess(&best);
        while excess > 0.0 {
            // A kernel that is new to the image may add more code than it saves, so sizes do not always fall.
            let later = position + 1..selections.len();
            let smallest = later.clone().min_by(|&a, &b| sizes[a].total_cmp(&sizes[b]));
            let Some(smallest) = smallest else { return Ok(best) };
            position = match later.into_iter().find(|&next| sizes[position] - sizes[next] >= excess)
            {
                Some(next) => next,
                None if sizes[smallest] < sizes[position] => smallest,
                None => selections.len() - 1,
            };
            let result = build(&selections[position])?;
            excess = get_excess(&result);
            if excess < get_excess(&best) {
                best = result;
            }
        }

        // The last trade may have freed enough to undo earlier ones.
        let mut selection = selections[position].clone();
        for [before, after] in selections[..position].array_windows().rev() {
            let undo = |(node, &index): (usize, &usize)| {
                if index == after[node] { before[node] } else { index }
            };
            let undone = Vec::from_iter(selection.iter().enumerate().map(undo));
            if self.estimate_bytes(&undone) - sizes[position] <= -excess {
                selection = undone;
            }
        }
        if selection == selections[position] {
            return Ok(best);
        }
        Ok(Some(build(&selection)?).filter(|result| get_excess(result) <= 0.0).unwrap_or(best))
    }
}
