//! `modules.itertools`. Results are worked out at once, so an endless one must go through `islice`.

use super::Class;
use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::access;
use crate::jinja::python::operators::{Operator, operate};
use crate::jinja::python::view::View;
use crate::jinja::{Args, Interpreter, List, NativeFn, Object, Value, limits};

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
            let [data, selectors] = args.exactly("compress", ["data", "selectors"])?;
            let pairs = vm.items_of(&data)?.into_iter().zip(vm.items_of(&selectors)?);
            Ok(View::generator(
                pairs.filter(|(_, selector)| selector.is_true()).map(|(item, _)| item),
            ))
        },
        "starmap" => |vm, args| {
            let [function, rows] = args.exactly("starmap", ["function", "iterable"])?;
            let call =
                |row: &Value| vm.nested("starmap", |vm| vm.call(&function, Args::of(row.items()?)));
            Ok(View::generator(rows.items()?.iter().map(call).collect::<Result<Vec<_>>>()?))
        },
        "tee" => |vm, args| {
            let [items, copies] = args.or_none("tee", 1, ["iterable", "n"])?;
            limits::check_items(copies.size_or(2)?)?;
            Ok(Value::tuple(vec![View::generator(vm.items_of(&items)?); copies.size_or(2)?]))
        },
        "count" => |_, args| {
            let [start, step] = args.bind("count", 0, ["start", "step"])?;
            let (start, step) = (start.unwrap_or(Value::Int(0)), step.unwrap_or(Value::Int(1)));
            start.need_float().and(step.need_float())?;
            Ok(Value::object(Endless::Count { start, step }))
        },
        "cycle" => |vm, args| {
            let [items] = args.exactly("cycle", ["iterable"])?;
            Ok(Value::object(Endless::Cycle(List::new(vm.items_of(&items)?))))
        },
        "repeat" => |_, args| {
            let [item, times] = args.or_none("repeat", 1, ["object", "times"])?;
            let endless = Endless::Cycle(List::new(vec![item]));
            Ok(if times.is_none() {
                Value::object(endless)
            } else {
                View::generator(endless.take(times.need_size()?)?)
            })
        },
        _ => return None,
    };
    Some(Value::Function(function))
}

enum Endless {
    Count { start: Value, step: Value },
    Cycle(List),
}

impl Endless {
    fn take(&self, count: usize) -> Result<Vec<Value>> {
        limits::check_items(count)?;
        match self {
            Endless::Cycle(items) => Ok(items.to_vec().into_iter().cycle().take(count).collect()),
            Endless::Count { start, step } => (0..count)
                .map(|index| {
                    operate(
                        start,
                        Operator::Add,
                        &operate(step, Operator::Multiply, &index.into())?,
                    )
                })
                .collect(),
        }
    }
}

impl Object for Endless {
    fn type_name(&self) -> &'static str {
        "endless iterator"
    }
}

fn islice(vm: &mut Interpreter, args: Args) -> Result<Value> {
    let only_stop = args.positional.len() == 2;
    let [source, start, stop, step] =
        args.or_none("islice", 2, ["iterable", "start", "stop", "step"])?;
    let (start, stop) = if only_stop { (stop, start) } else { (start, stop) };
    let items = match source.downcast::<Endless>() {
        Some(endless) => endless.take(stop.size_or(usize::MAX)?)?,
        None => source.items()?,
    };
    Ok(View::generator(vm.items_of(&access::slice(&items.into(), &[start, stop, step])?)?))
}

fn lists(vm: &mut Interpreter, name: &str, args: Args) -> Result<Vec<Vec<Value>>> {
    args.unnamed(name)?.iter().map(|items| vm.items_of(items)).collect()
}

fn chain(vm: &mut Interpreter, args: Args) -> Result<Value> {
    let mut all = Vec::new();
    for items in args.unnamed("chain")? {
        all.extend(vm.items_of(&items)?);
        limits::check_items(all.len())?;
    }
    Ok(View::generator(all))
}

fn chain_member(name: &str) -> Option<Value> {
    (name == "from_iterable").then_some(Value::Function(|vm, args| {
        let [lists] = args.exactly("from_iterable", ["iterable"])?;
        chain(vm, Args::of(lists.items()?))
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
    Ok(View::generator((0..longest).map(row)))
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
    Ok(View::generator(totals))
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
    Ok(View::generator(choices.iter().map(row)))
}
