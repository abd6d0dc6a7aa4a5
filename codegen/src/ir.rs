//! A [`Loop`] as LLVM assembly. Text costs microseconds to parse and keeps this module safe.

use std::fmt::{self, Display, Formatter};

use crate::shape::{Binary, Fold, Loop, Operation, Output, Test, Value, Width};

/// A module that defines `name(rows, inputs, arguments, outputs)`, for at least one row.
pub(crate) struct Module<'a> {
    pub name: &'a str,
    pub shape: &'a Loop,
}

impl Display for Module<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.entry(f)?;
        self.body(f)?;
        writeln!(f, "declare i64 @llvm.smin.i64(i64, i64)\ndeclare i64 @llvm.smax.i64(i64, i64)")
    }
}

impl Module<'_> {
    /// The buffers become `noalias` parameters, which is what lets the loop be vectorised.
    fn parameters(&self) -> String {
        let inputs = (0..self.shape.inputs).map(|index| format!(", ptr noalias %input{index}"));
        let outputs = (0..self.shape.outputs.len()).map(|index| format!(", ptr noalias %output{index}"));
        format!("i64 %rows, ptr noalias %arguments{}", inputs.chain(outputs).collect::<String>())
    }

    fn entry(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "define void @{}(i64 %rows, ptr %inputs, ptr %arguments, ptr %outputs) nounwind {{", self.name)?;
        for (kind, count) in [("input", self.shape.inputs), ("output", self.shape.outputs.len())] {
            for index in 0..count {
                writeln!(f, "%{kind}{index}.at = getelementptr ptr, ptr %{kind}s, i64 {index}")?;
                writeln!(f, "%{kind}{index} = load ptr, ptr %{kind}{index}.at")?;
            }
        }
        writeln!(f, "call void @body({})\nret void\n}}", self.parameters())
    }

    fn body(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // Accumulators with no position live in registers until the loop ends.
        let registers = || {
            let outputs = self.shape.outputs.iter().enumerate();
            outputs.filter(|(_, output)| matches!(output, Output::Fold { at: None, .. })).map(|(index, _)| index)
        };
        writeln!(f, "define internal void @body({}) nounwind noinline {{\nstart:", self.parameters())?;
        for index in 0..self.shape.arguments {
            writeln!(f, "%argument{index}.at = getelementptr i64, ptr %arguments, i64 {index}")?;
            writeln!(f, "%argument{index} = load i64, ptr %argument{index}.at")?;
        }
        for index in registers() {
            writeln!(f, "%first{index} = load i64, ptr %output{index}")?;
        }
        writeln!(f, "br label %each\neach:\n%row = phi i64 [0, %start], [%next, %each]")?;
        for index in registers() {
            writeln!(f, "%old{index} = phi i64 [%first{index}, %start], [%new{index}, %each]")?;
        }
        for (index, (operation, width)) in self.shape.operations.iter().enumerate() {
            self.operation(f, Value(index), operation, *width)?;
        }
        for (index, output) in self.shape.outputs.iter().enumerate() {
            self.output(f, index, output)?;
        }
        writeln!(f, "%next = add nuw nsw i64 %row, 1\n%more = icmp ult i64 %next, %rows")?;
        writeln!(f, "br i1 %more, label %each, label %end\nend:")?;
        for index in registers() {
            writeln!(f, "store i64 %new{index}, ptr %output{index}")?;
        }
        writeln!(f, "ret void\n}}")
    }

    fn operation(&self, f: &mut Formatter<'_>, result: Value, operation: &Operation, width: Width) -> fmt::Result {
        let truncate = if width == Width::Bits64 { "bitcast" } else { "trunc" };
        match *operation {
            Operation::Constant(value) => writeln!(f, "{result} = {truncate} i64 {value} to {width}"),
            Operation::Argument(index) => writeln!(f, "{result} = {truncate} i64 %argument{index} to {width}"),
            Operation::Load { input, at } => {
                let at = at.map_or_else(|| "%row".to_owned(), |at| at.to_string());
                writeln!(f, "{result}.at = getelementptr inbounds {width}, ptr %input{input}, i64 {at}")?;
                writeln!(f, "{result} = load {width}, ptr {result}.at")
            }
            Operation::Resize { value, signed } => {
                let from = self.shape.width(value);
                let extend = if signed { "sext" } else { "zext" };
                writeln!(f, "{result} = {} {from} {value} to {width}", if from > width { "trunc" } else { extend })
            }
            Operation::Binary(operator, left, right) => {
                let instruction = match operator {
                    Binary::Add => "add",
                    Binary::Subtract => "sub",
                    Binary::Multiply => "mul",
                    Binary::And => "and",
                    Binary::Or => "or",
                    Binary::Xor => "xor",
                    Binary::ShiftRight => "lshr",
                };
                writeln!(f, "{result} = {instruction} {width} {left}, {right}")
            }
            Operation::Test(test, left, right) => {
                let condition = match test {
                    Test::Equal => "eq",
                    Test::NotEqual => "ne",
                    Test::Less => "slt",
                    Test::LessOrEqual => "sle",
                    Test::UnsignedLessOrEqual => "ule",
                };
                writeln!(f, "{result} = icmp {condition} {} {left}, {right}", self.shape.width(left))
            }
            Operation::Select(condition, then, otherwise) => {
                writeln!(f, "{result} = select i1 {condition}, {width} {then}, {width} {otherwise}")
            }
        }
    }

    fn output(&self, f: &mut Formatter<'_>, index: usize, output: &Output) -> fmt::Result {
        match *output {
            Output::Store(value) => {
                let width = self.shape.width(value);
                writeln!(f, "%target{index} = getelementptr inbounds {width}, ptr %output{index}, i64 %row")?;
                writeln!(f, "store {width} {value}, ptr %target{index}")
            }
            Output::Fold { fold, value, at } => {
                if let Some(at) = at {
                    writeln!(f, "%target{index} = getelementptr inbounds i64, ptr %output{index}, i64 {at}")?;
                    writeln!(f, "%old{index} = load i64, ptr %target{index}")?;
                }
                match fold {
                    Fold::Sum => writeln!(f, "%new{index} = add i64 %old{index}, {value}")?,
                    Fold::Min => writeln!(f, "%new{index} = call i64 @llvm.smin.i64(i64 %old{index}, i64 {value})")?,
                    Fold::Max => writeln!(f, "%new{index} = call i64 @llvm.smax.i64(i64 %old{index}, i64 {value})")?,
                }
                if at.is_some() { writeln!(f, "store i64 %new{index}, ptr %target{index}") } else { Ok(()) }
            }
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%value{}", self.0)
    }
}

impl Display for Width {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Width::Bit => "i1",
            Width::Bits8 => "i8",
            Width::Bits16 => "i16",
            Width::Bits32 => "i32",
            Width::Bits64 => "i64",
        })
    }
}
