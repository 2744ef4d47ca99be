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

    pub(crate) fn with_starts(graph: Graph, starts: &[i64]) -> Option<Self> {
        let mut graph = Self(graph);
        let mut output = graph.0.nodes.pop()?;
        let row =
            Tensor { data_type: proto::INT64, integers: starts.to_vec(), ..Tensor::default() };
        let row = graph.constant(&[starts.len()], row);
        let action = output.inputs.pop()?;
        output.inputs = vec![graph.op("Add", &[action, row], &[])];
        graph.0.nodes.push(output);
        Some(graph)
    }

    /// Declares an input whose rows have this shape.
    pub fn input(&mut self, name: &str, element_type: i32, row: &[usize]) -> String {
        self.0.inputs.push(batch_of(name, element_type, row));
        name.to_owned()
    }

    /// Gives `value` out under `name`.
    pub fn output(&mut self, name: &str, value: &str, element_type: i32, row: &[usize]) {
        let (inputs, output) = (vec![value.to_owned()], name.to_owned());
        self.0.nodes.push(Node {
            inputs,
            output,
            op_type: "Identity".to_owned(),
            attributes: Vec::new(),
        });
        self.0.outputs.push(batch_of(name, element_type, row));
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
        let integers = values.into_iter().map(|value| value as i64).collect();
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
