//! `run.xdmf`: the snapshots as a time series, in XDMF version 2, which ParaView and VisIt read.

use super::{PROGRAM, aside};
use crate::error::Result;
use crate::grid::{Clock, Geometry};
use crate::math::Precision;
use std::path::{Path, PathBuf};
use std::time::Instant;

pub const NAME: &str = "run.xdmf";

const FOOTER: &str = "</Grid>\n</Domain>\n</Xdmf>\n";

/// The file is rewritten whole, so the wait between rewrites grows with their cost: by this factor.
const REST_PER_REWRITE: u32 = 10;

fn header() -> String {
    format!(
        r#"<?xml version="1.0"?>
<!-- Written by {PROGRAM}. -->
<Xdmf Version="2.0">
<Domain>
<Grid Name="run" GridType="Collection" CollectionType="Temporal">
"#
    )
}

pub fn is_ours(start: &str) -> bool {
    start.starts_with(&header())
}

pub struct Xdmf {
    path: PathBuf,
    geometry: Geometry,
    precision: Precision,
    fields: Vec<String>,
    grids: String,
    /// Whether the file lacks some of `grids`.
    behind: bool,
    rests_until: Instant,
}

impl Xdmf {
    pub fn new(folder: &Path, geometry: Geometry, precision: Precision, fields: Vec<String>) -> Self {
        let path = folder.join(NAME);
        Self { path, geometry, precision, fields, grids: String::new(), behind: false, rests_until: Instant::now() }
    }

    /// Lists the snapshot at the path `snapshot`, which is relative so that the folder can move.
    pub fn add(&mut self, snapshot: &str, clock: Clock) -> Result<()> {
        self.grids += &self.grid(snapshot, clock);
        self.behind = true;
        if Instant::now() < self.rests_until { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.behind) {
            let start = Instant::now();
            aside::write(&self.path, &[&header(), &self.grids, FOOTER].concat())?;
            self.rests_until = Instant::now() + REST_PER_REWRITE * start.elapsed();
        }
        Ok(())
    }

    /// Every mesh is a 3D one, since viewers turn a 2D mesh into the plane of y and z.
    fn grid(&self, snapshot: &str, Clock { step, time, .. }: Clock) -> String {
        let Geometry { points, origin, spacing, .. } = self.geometry;
        let (points, origin, spacing) = (slowest_first(points), slowest_first(origin), slowest_first(spacing));
        let bytes = self.precision.bytes();
        let attribute = |name: &String| {
            let name = escaped(name);
            format!(
                r#"  <Attribute Name="{name}" AttributeType="Scalar" Center="Node">
    <DataItem Dimensions="{points}" NumberType="Float" Precision="{bytes}" Format="HDF">{snapshot}:/{name}</DataItem>
  </Attribute>
"#
            )
        };
        let attributes: String = self.fields.iter().map(attribute).collect();
        format!(
            r#"<Grid Name="step {step}" GridType="Uniform">
  <Time Value="{time:?}"/>
  <Topology TopologyType="3DCoRectMesh" Dimensions="{points}"/>
  <Geometry GeometryType="ORIGIN_DXDYDZ">
    <DataItem Dimensions="3" NumberType="Float" Precision="8" Format="XML">{origin}</DataItem>
    <DataItem Dimensions="3" NumberType="Float" Precision="8" Format="XML">{spacing}</DataItem>
  </Geometry>
{attributes}</Grid>
"#
        )
    }
}

fn slowest_first<T: std::fmt::Debug>([x, y, z]: [T; 3]) -> String {
    format!("{z:?} {y:?} {x:?}")
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
