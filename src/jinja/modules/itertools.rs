//! `modules.itertools`.

use std::sync::Arc;

use super::Class;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::iter::{Generator, Iter, zip};
use crate::jinja::python::operators::{Operator, operate};
use crate::jinja::value::Shared;
use crate::jinja::{Args, Interpreter, NativeFn, Value, limits};

pub fn member(name: &str) -> Option<Value> {
    let function: NativeFn = match name {
        "chain" => return Some(Class::named("itertools.chain", chain, chain_member)),
        "product" => product,
        "permutations" => {
            |vm, args| selections(vm, args, "permutations", |chosen, next| !chosen.contains(&next))
        }
        "combinations" => |vm, args| {
            selections(vm, args, "combinations", |chosen, next| chosen.last() < Some(&next))
        },
        "combinations_with_replacement" => |vm, args| {
            selections(vm, args, "combinations_with_replacement", |chosen, next| {
                chosen.last() <= Some(&next)
            })
        },
        "zip_longest" => zip_longest,
        "accumulate" => accumulate,
        "islice" => islice,
        "compress" => compress,
        "starmap" => starmap,
        "tee" => tee,
        "count" => count,
        "cycle" => cycle,
        "repeat" => |_, args| {
            let [item, times] = args.or_none("repeat", 1, ["object", "times"])?;
            let mut items = std::iter::repeat_n(item, times.size_or(usize::MAX)?);
            Ok(Generator::of(move |_| Ok(items.next())))
        },
        _ => return None,
    };
    Some(Value::Function(function))
}

fn compress(_: &mut Interpreter, args: Args) -> Result<Value> {
    let mut pairs = Iter::over(&zip(&args.exactly("compress", ["data", "selectors"])?)?)?;
    Ok(Generator::of(move |vm| {
        while let Some(Value::Tuple(pair)) = pairs.next(vm)? {
            if pair[1].is_true() {
                return Ok(Some(pair[0].clone()));
            }
        }
        Ok(None)
    }))
}

fn starmap(_: &mut Interpreter, args: Args) -> Result<Value> {
    let [function, rows] = args.exactly("starmap", ["function", "iterable"])?;
    let mut rows = Iter::over(&rows)?;
    Ok(Generator::of(move |vm| {
        let Some(row) = rows.next(vm)? else { return Ok(None) };
        vm.nested("starmap", |vm| vm.call(&function, Args::of(row.items()?))).map(Some)
    }))
}

/// Keeps what an iterator has given, so that it can be read again.
#[derive(Default)]
struct Replay {
    source: Iter,
    given: Vec<Value>,
}

impl Replay {
    fn of(items: &Value) -> Result<Replay> {
        Ok(Replay { source: Iter::over(items)?, given: Vec::new() })
    }

    /// `index` is at most one past the last that was asked for.
    fn get(&mut self, vm: &mut Interpreter, index: usize) -> Result<Option<Value>> {
        if index == self.given.len() {
            limits::check_items(index)?;
            self.given.extend(self.source.next(vm)?);
        }
        Ok(self.given.get(index).cloned())
    }
}

fn tee(_: &mut Interpreter, args: Args) -> Result<Value> {
    let [items, copies] = args.or_none("tee", 1, ["iterable", "n"])?;
    let copies = copies.size_or(2)?;
    limits::check_items(copies)?;
    let replay = Arc::new(Shared::new(Replay::of(&items)?));
    Ok(Value::tuple(std::iter::repeat_n(replay, copies).map(|replay| {
        let mut given = 0;
        Generator::of(move |vm| {
            let Some(mut replay) = replay.try_write() else {
                bail!("a generator cannot read itself")
            };
            given += 1;
            replay.get(vm, given - 1)
        })
    })))
}

fn cycle(_: &mut Interpreter, args: Args) -> Result<Value> {
    let [items] = args.exactly("cycle", ["iterable"])?;
    let mut replay = Replay::of(&items)?;
    let mut given = 0;
    Ok(Generator::of(move |vm| {
        let item = replay.get(vm, given)?;
        given = if item.is_some() { given + 1 } else { 1 };
        Ok(item.or_else(|| replay.given.first().cloned()))
    }))
}

fn count(_: &mut Interpreter, args: Args) -> Result<Value> {
    let [start, step] = args.bind("count", 0, ["start", "step"])?;
    let mut next = start.unwrap_or(Value::Int(0));
    let step = step.unwrap_or(Value::Int(1));
    next.need_float().and(step.need_float())?;
    Ok(Generator::of(move |_| {
        let later = operate(&next, Operator::Add, &step)?;
        Ok(Some(std::mem::replace(&mut next, later)))
    }))
}

fn islice(_: &mut Interpreter, args: Args) -> Result<Value> {
    let only_stop = args.positional.len() == 2;
    let [source, start, stop, step] =
        args.or_none("islice", 2, ["iterable", "start", "stop", "step"])?;
    let (start, stop) = if only_stop { (stop, start) } else { (start, stop) };
    let start = start.int_or(0)?;
    let stop = stop.int_or(i64::MAX)?;
    let step = step.int_or(1)?;
    if start < 0 || stop < 0 || step < 1 {
        bail!("`islice` cannot count backwards");
    }
    let mut items = Iter::over(&source)?;
    let mut positions = 0..stop.max(start);
    Ok(Generator::of(move |vm| {
        for position in positions.by_ref() {
            let item = items.next(vm)?;
            if item.is_none() || (position >= start && (position - start) % step == 0) {
                return Ok(item);
            }
        }
        Ok(None)
    }))
}

fn chain(_: &mut Interpreter, args: Args) -> Result<Value> {
    flattened(&args.unnamed("chain")?.into())
}

fn chain_member(name: &str) -> Option<Value> {
    (name == "from_iterable").then_some(Value::Function(|_, args| {
        let [lists] = args.exactly("from_iterable", ["iterable"])?;
        flattened(&lists)
    }))
}

fn flattened(lists: &Value) -> Result<Value> {
    let mut lists = Iter::over(lists)?;
    let mut items = Iter::Exhausted;
    Ok(Generator::of(move |vm| {
        loop {
            if let Some(item) = items.next(vm)? {
                return Ok(Some(item));
            }
            let Some(list) = lists.next(vm)? else { return Ok(None) };
            items = Iter::over(&list)?;
        }
    }))
}

fn zip_longest(_: &mut Interpreter, mut args: Args) -> Result<Value> {
    let filler = args.take("fillvalue").unwrap_or_default();
    let sources = args.unnamed("zip_longest")?;
    let mut sources = sources.iter().map(Iter::over).collect::<Result<Vec<_>>>()?;
    Ok(Generator::of(move |vm| {
        let row = sources.iter_mut().map(|source| source.next(vm)).collect::<Result<Vec<_>>>()?;
        let has_item = row.iter().any(Option::is_some);
        let filled = row.into_iter().map(|item| item.unwrap_or_else(|| filler.clone()));
        Ok(has_item.then(|| Value::tuple(filled)))
    }))
}

fn accumulate(_: &mut Interpreter, args: Args) -> Result<Value> {
    let [items, function, initial] =
        args.or_none("accumulate", 1, ["iterable", "func", "initial"])?;
    let mut items = Iter::over(&items)?;
    let mut initial = Some(initial).filter(|initial| !initial.is_none());
    let mut total = None;
    Ok(Generator::of(move |vm| {
        let item = if initial.is_some() { initial.take() } else { items.next(vm)? };
        let Some(item) = item else { return Ok(None) };
        let next = match total.take() {
            None => item,
            Some(total) if function.is_none() => operate(&total, Operator::Add, &item)?,
            Some(total) => {
                vm.nested("accumulate", |vm| vm.call(&function, Args::of([total, item])))?
            }
        };
        vm.spend_on(&next)?;
        total = Some(next);
        Ok(total.clone())
    }))
}

fn product(vm: &mut Interpreter, mut args: Args) -> Result<Value> {
    let repeat = args.take("repeat").unwrap_or_default().size_or(1)?;
    let pools = args.unnamed("product")?;
    let pools = pools.iter().map(|items| vm.items_of(items)).collect::<Result<Vec<_>>>()?;
    let width = pools.len().saturating_mul(repeat);
    limits::check_items(width)?;
    choose(vm, &pools.iter().cycle().take(width).collect::<Vec<_>>(), |_, _| true)
}

/// Whether an index may come after those chosen so far.
type MayFollow = fn(&[usize], usize) -> bool;

fn selections(
    vm: &mut Interpreter,
    args: Args,
    name: &str,
    may_follow: MayFollow,
) -> Result<Value> {
    let [items, width] = args.or_none(name, 1, ["iterable", "r"])?;
    let pool = vm.items_of(&items)?;
    if width.is_none() && name != "permutations" {
        bail!("`{name}` needs the argument `r`");
    }
    let width = width.size_or(pool.len())?;
    limits::check_items(width)?;
    choose(vm, &vec![&pool; width], may_follow)
}

/// Every way to take one item from each pool, in order.
fn choose(vm: &mut Interpreter, pools: &[&Vec<Value>], may_follow: MayFollow) -> Result<Value> {
    let mut choices = vec![Vec::new()];
    for pool in pools {
        let mut longer = Vec::new();
        for chosen in &choices {
            vm.spend(pool.len() * (chosen.len() + 1))?;
            longer.extend(
                (0..pool.len())
                    .filter(|next| may_follow(chosen, *next))
                    .map(|next| [chosen, &[next][..]].concat()),
            );
            limits::check_items(longer.len())?;
        }
        choices = longer;
    }
    let row = |chosen: &Vec<usize>| {
        Value::tuple(chosen.iter().zip(pools).map(|(index, pool)| pool[*index].clone()))
    };
    Ok(Generator::over(choices.iter().map(row)))
}
