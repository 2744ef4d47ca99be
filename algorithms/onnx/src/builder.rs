//! Builds a graph one operation at a time. A value is known by its name.

use prost::Message;

use crate::proto::{
    self, Attribute, Dimension, Graph, Node, Shape, Tensor, TensorType, Type, ValueInfo,
};

const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;

/// A graph in the making.
#[derive(Default)]
pub struct Builder(Graph);

impl Builder {
    /// The bytes of an `.onnx` file.
    pub fn encode(self) -> Vec<u8> {
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "rlg".to_owned(),
            producer_version: env!("CARGO_PKG_VERSION").to_owned(),
            graph: Graph { name: "policy".to_owned(), ..self.0 },
            opset_import: proto::OperatorSet { version: OPERATOR_SET },
        };
        model.encode_to_vec()
    }

    pub(crate) fn with_starts(model: Graph, starts: &[i64]) -> Option<Self> {
        let mut graph = Self::default();
        graph.0.inputs = model.inputs.clone();
        for (output, mut value) in graph.inline(model, &[])? {
            if output.name == "action" {
                let row = graph.signed(&[starts.len()], starts.to_vec());
                value = graph.op("Add", &[value, row], &[]);
            }
            graph.give(output, &value);
        }
        Some(graph)
    }

    /// Takes in another graph of this builder's making, with these values for some of its inputs.
    /// It gives each of that graph's outputs with its value here.
    pub(crate) fn inline(
        &mut self,
        model: Graph,
        inputs: &[(&str, &str)],
    ) -> Option<Vec<(ValueInfo, String)>> {
        let prefix = format!("inner_{}_", self.0.nodes.len());
        let renamed = |name: &String| match inputs.iter().find(|(input, _)| input == name) {
            Some((_, value)) => (*value).to_owned(),
            None if model.inputs.iter().any(|input| input.name == *name) => name.clone(),
            None => format!("{prefix}{name}"),
        };
        let constants = model.initializers.into_iter();
        self.0.initializers.extend(constants.map(|old| Tensor { name: renamed(&old.name), ..old }));
        self.0.nodes.extend(model.nodes.into_iter().map(|old| Node {
            inputs: old.inputs.iter().map(renamed).collect(),
            output: renamed(&old.output),
            ..old
        }));
        let outputs = model.outputs.iter().map(|output| (output.clone(), renamed(&output.name)));
        Some(outputs.collect::<Vec<_>>()).filter(|outputs| !outputs.is_empty())
    }

    /// Declares an input whose rows have this shape.
    pub fn input(&mut self, name: &str, element_type: i32, row: &[usize]) -> String {
        self.0.inputs.push(batch_of(name, element_type, row));
        name.to_owned()
    }

    /// Gives `value` out under `name`.
    pub fn output(&mut self, name: &str, value: &str, element_type: i32, row: &[usize]) {
        self.give(batch_of(name, element_type, row), value);
    }

    pub(crate) fn give(&mut self, output: ValueInfo, value: &str) {
        self.0.nodes.push(Node {
            inputs: vec![value.to_owned()],
            output: output.name.clone(),
            op_type: "Identity".to_owned(),
            attributes: Vec::new(),
        });
        self.0.outputs.push(output);
    }

    /// A constant of floats.
    pub fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        self.constant(
            shape,
            Tensor { data_type: proto::FLOAT, floats: values.to_vec(), ..Tensor::default() },
        )
    }

    /// A constant of integers.
    pub fn integers(&mut self, shape: &[usize], values: impl IntoIterator<Item = usize>) -> String {
        self.signed(shape, values.into_iter().map(|value| value as i64).collect())
    }

    fn signed(&mut self, shape: &[usize], integers: Vec<i64>) -> String {
        self.constant(shape, Tensor { data_type: proto::INT64, integers, ..Tensor::default() })
    }

    fn constant(&mut self, shape: &[usize], tensor: Tensor) -> String {
        let name = format!("constant_{}", self.0.initializers.len());
        let dims = shape.iter().map(|&size| size as i64).collect();
        self.0.initializers.push(Tensor { name: name.clone(), dims, ..tensor });
        name
    }

    /// Applies an operator that has one output.
    pub fn op(
        &mut self,
        op_type: &str,
        inputs: &[impl AsRef<str>],
        attributes: &[(&str, i64)],
    ) -> String {
        let output = format!("{}_{}", op_type.to_lowercase(), self.0.nodes.len());
        let attribute = |&(name, integer): &(&str, i64)| Attribute {
            name: name.to_owned(),
            integer,
            kind: proto::INT_ATTRIBUTE,
        };
        self.0.nodes.push(Node {
            inputs: inputs.iter().map(|input| input.as_ref().to_owned()).collect(),
            output: output.clone(),
            op_type: op_type.to_owned(),
            attributes: attributes.iter().map(attribute).collect(),
        });
        output
    }

    /// Applies a binary operation with a row of constants.
    pub fn with_row(&mut self, op_type: &str, value: &str, row: &[f32]) -> String {
        let row = self.floats(&[row.len()], row);
        self.op(op_type, &[value, &row], &[])
    }

    /// A value as another element type.
    pub fn cast(&mut self, value: &str, element_type: i32) -> String {
        self.op("Cast", &[value], &[("to", element_type.into())])
    }

    /// The same numbers in rows of this shape.
    pub fn reshape(&mut self, value: &str, row: &[usize]) -> String {
        let shape = std::iter::once(-1).chain(row.iter().map(|&size| size as i64)).collect();
        let shape = self.signed(&[1 + row.len()], shape);
        self.op("Reshape", &[value, &shape], &[])
    }

    /// A matrix with one more column, which holds `constant`.
    pub fn with_column(&mut self, value: &str, constant: f32) -> String {
        let (pads, constant) = (self.integers(&[4], [0, 0, 0, 1]), self.floats(&[], &[constant]));
        self.op("Pad", &[value, &pads, &constant], &[])
    }

    /// 1 where any number along an axis is not zero, and else 0. The axis keeps a length of 1.
    pub fn any_nonzero(&mut self, value: &str, axis: usize) -> String {
        let (sizes, axis) = (self.op("Abs", &[value], &[]), self.integers(&[1], [axis]));
        let sums = self.op("ReduceSum", &[sizes, axis], &[]);
        self.op("Sign", &[sums], &[])
    }

    /// These columns of a matrix.
    pub fn columns(
        &mut self,
        value: &str,
        columns: impl ExactSizeIterator<Item = usize>,
    ) -> String {
        let columns = self.integers(&[columns.len()], columns);
        self.op("Gather", &[value, &columns], &[("axis", 1)])
    }
}

fn batch_of(name: &str, element_type: i32, row: &[usize]) -> ValueInfo {
    let batch = Dimension { size: None, name: Some("batch".to_owned()) };
    let row = row.iter().map(|&size| Dimension { size: Some(size as i64), name: None });
    let shape = Shape { dimensions: std::iter::once(batch).chain(row).collect() };
    ValueInfo { name: name.to_owned(), kind: Type { tensor: TensorType { element_type, shape } } }
}
