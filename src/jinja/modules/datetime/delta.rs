//! Python's `timedelta`.

use std::cmp::Ordering;

use jiff::SignedDuration;
use num_bigint::BigInt;
use num_integer::Integer;

use crate::bail;
use crate::diagnostic::Result;
use crate::jinja::python::class::unbound_method;
use crate::jinja::python::methods::no_arguments;
use crate::jinja::python::numbers::{fraction, nearest_integer};
use crate::jinja::python::operators::operate;
use crate::jinja::{Args, Interpreter, Object, Operator, Value};

pub const SECOND: i128 = 1_000_000;
pub const DAY: i128 = 86_400 * SECOND;
const MOST_DAYS: i128 = 999_999_999;

#[derive(Clone, Copy)]
pub struct Delta {
    pub micros: i128,
}

pub fn construct(_: &mut Interpreter, args: Args) -> Result<Value> {
    let amounts = args.bind(
        "timedelta",
        0,
        ["days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"],
    )?;
    // Summed as fractions, so that the whole is rounded once.
    let mut micros = BigInt::ZERO;
    let mut divisor = BigInt::ONE;
    for (amount, unit) in
        amounts.iter().zip([DAY, SECOND, 1, 1000, 60 * SECOND, 3600 * SECOND, 7 * DAY])
    {
        if let Some(amount) = amount {
            let (numerator, denominator) = fraction(amount)?;
            micros = micros * &denominator + numerator * unit * &divisor;
            divisor *= denominator;
        }
    }
    Delta::of_micros(&nearest_integer(&micros, &divisor)).map(Value::object)
}

pub fn member(name: &str) -> Option<Value> {
    let micros = match name {
        "min" => -MOST_DAYS * DAY,
        "max" => (MOST_DAYS + 1) * DAY - 1,
        "resolution" => 1,
        _ => return unbound_method(&Value::object(Delta { micros: 0 }), name),
    };
    Some(Value::object(Delta { micros }))
}

impl Delta {
    pub fn new(micros: i128) -> Result<Delta> {
        if micros.div_euclid(DAY).abs() > MOST_DAYS {
            bail!("a timedelta cannot be longer than {MOST_DAYS} days");
        }
        Ok(Delta { micros })
    }

    pub fn of(duration: SignedDuration) -> Delta {
        Delta { micros: duration.as_micros() }
    }

    pub fn duration(self) -> SignedDuration {
        SignedDuration::new((self.micros / SECOND) as i64, (self.micros % SECOND * 1000) as i32)
    }

    /// Days, seconds and microseconds. Only the days are ever negative.
    fn parts(self) -> [(&'static str, i128); 3] {
        let within_day = self.micros.rem_euclid(DAY);
        [
            ("days", self.micros.div_euclid(DAY)),
            ("seconds", within_day / SECOND),
            ("microseconds", within_day % SECOND),
        ]
    }

    fn of_micros(micros: &BigInt) -> Result<Delta> {
        Delta::new(micros.try_into().unwrap_or(i128::MAX))
    }

    /// Multiplied or divided exactly, and then rounded to a microsecond.
    fn scaled(self, operator: Operator, number: &Value) -> Result<Delta> {
        let (numerator, denominator) = fraction(number)?;
        Delta::of_micros(&match operator {
            Operator::Multiply => nearest_integer(&(numerator * self.micros), &denominator),
            _ if !number.is_true() => bail!("division by zero"),
            Operator::Divide => nearest_integer(&(denominator * self.micros), &numerator),
            _ => (denominator * self.micros).div_floor(&numerator),
        })
    }

    fn combined(self, operator: Operator, other: Delta) -> Result<Value> {
        let result = operate(&self.micros.into(), operator, &other.micros.into())?;
        match (operator, result.as_int()) {
            (Operator::Add | Operator::Subtract | Operator::Remainder, Some(micros)) => {
                Delta::new(micros).map(Value::object)
            }
            _ => Ok(result),
        }
    }
}

impl Object for Delta {
    fn type_name(&self) -> &'static str {
        "timedelta"
    }

    fn attr(&self, name: &str) -> Option<Value> {
        let part = self.parts().into_iter().find(|(part, _)| *part == name);
        part.map(|(_, amount)| amount.into()).or_else(|| member(name))
    }

    fn has_method(&self, name: &str) -> bool {
        name == "total_seconds"
    }

    fn call_method(&self, _: &mut Interpreter, name: &str, args: Args) -> Result<Value> {
        no_arguments(name, args, operate(&self.micros.into(), Operator::Divide, &SECOND.into())?)
    }

    fn is_true(&self) -> bool {
        self.micros != 0
    }

    fn write_str(&self, out: &mut String) {
        let [days, seconds, micros] = self.parts().map(|(_, amount)| amount);
        if days != 0 {
            out.push_str(&format!("{days} day{}, ", if days.abs() == 1 { "" } else { "s" }));
        }
        out.push_str(&format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
        if micros != 0 {
            out.push_str(&format!(".{micros:06}"));
        }
    }

    fn repr(&self) -> String {
        let parts = self.parts().into_iter().filter(|(_, amount)| *amount != 0);
        let parts: Vec<_> = parts.map(|(part, amount)| format!("{part}={amount}")).collect();
        format!(
            "datetime.timedelta({})",
            if parts.is_empty() { "0".to_owned() } else { parts.join(", ") }
        )
    }

    fn compare(&self, other: &Value) -> Option<Ordering> {
        Some(self.micros.cmp(&other.downcast::<Delta>()?.micros))
    }

    fn hash_code(&self) -> u64 {
        self.micros as u64
    }

    fn operate(&self, left: &Value, operator: Operator, right: &Value) -> Option<Result<Value>> {
        use Operator::{Divide, FloorDivide, Multiply, Power};
        match (left.downcast::<Delta>(), operator, right.downcast::<Delta>()) {
            (Some(_), Multiply | Power, Some(_)) => None,
            (Some(a), _, Some(b)) => Some(a.combined(operator, *b)),
            (Some(delta), Multiply | Divide | FloorDivide, None) => {
                Some(delta.scaled(operator, right).map(Value::object))
            }
            (None, Multiply, Some(delta)) => Some(delta.scaled(operator, left).map(Value::object)),
            _ => None,
        }
    }
}
