//! `modules.itertools`. `chain`, `islice` and the endless ones are lazy. The rest read their
//! arguments at once.

use super::Class;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::iter::{Generator, Iter, zip};
use crate::jinja::python::operators::{Operator, operate};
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
        "compress" => |vm, args| {
            let pairs = vm.items_of(&zip(&args.exactly("compress", ["data", "selectors"])?)?)?;
            let selected = |pair: &Value| match pair {
                Value::Tuple(pair) if pair[1].is_true() => Some(pair[0].clone()),
                _ => None,
            };
            Ok(Generator::over(pairs.iter().filter_map(selected)))
        },
        "starmap" => |vm, args| {
            let [function, rows] = args.exactly("starmap", ["function", "iterable"])?;
            let call =
                |row: &Value| vm.nested("starmap", |vm| vm.call(&function, Args::of(row.items()?)));
            Ok(Generator::over(rows.items()?.iter().map(call).collect::<Result<Vec<_>>>()?))
        },
        "tee" => |vm, args| {
            let [items, copies] = args.or_none("tee", 1, ["iterable", "n"])?;
            let items = vm.items_of(&items)?;
            let copies = copies.size_or(2)?;
            limits::check_items(copies.saturating_mul(items.len().max(1)))?;
            Ok(Value::tuple((0..copies).map(|_| Generator::over(items.clone()))))
        },
        "count" => count,
        "cycle" => |vm, args| {
            let [items] = args.exactly("cycle", ["iterable"])?;
            let mut items = vm.items_of(&items)?.into_iter().cycle();
            Ok(Generator::of(move |_| Ok(items.next())))
        },
        "repeat" => |_, args| {
            let [item, times] = args.or_none("repeat", 1, ["object", "times"])?;
            let mut items = std::iter::repeat_n(item, times.size_or(usize::MAX)?);
            Ok(Generator::of(move |_| Ok(items.next())))
        },
        _ => return None,
    };
    Some(Value::Function(function))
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

fn lists(vm: &mut Interpreter, name: &str, args: Args) -> Result<Vec<Vec<Value>>> {
    args.unnamed(name)?.iter().map(|items| vm.items_of(items)).collect()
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

fn zip_longest(vm: &mut Interpreter, mut args: Args) -> Result<Value> {
    let filler = args.take("fillvalue").unwrap_or_default();
    let lists = lists(vm, "zip_longest", args)?;
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    vm.spend(longest * lists.len())?;
    let row = |index| {
        Value::tuple(
            lists.iter().map(|items: &Vec<Value>| items.get(index).unwrap_or(&filler)).cloned(),
        )
    };
    Ok(Generator::over((0..longest).map(row)))
}

fn accumulate(vm: &mut Interpreter, args: Args) -> Result<Value> {
    let [items, function, initial] =
        args.or_none("accumulate", 1, ["iterable", "func", "initial"])?;
    let mut totals: Vec<_> =
        Some(initial).filter(|initial| !initial.is_none()).into_iter().collect();
    for item in vm.items_of(&items)? {
        let total = match totals.last() {
            None => item,
            Some(total) if function.is_none() => operate(total, Operator::Add, &item)?,
            Some(total) => {
                vm.nested("accumulate", |vm| vm.call(&function, Args::of([total.clone(), item])))?
            }
        };
        vm.spend_on(&total)?;
        totals.push(total);
    }
    Ok(Generator::over(totals))
}

fn product(vm: &mut Interpreter, mut args: Args) -> Result<Value> {
    let repeat = args.take("repeat").unwrap_or_default().size_or(1)?;
    let pools = lists(vm, "product", args)?;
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
