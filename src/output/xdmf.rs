//! The index of snapshots, such as `run.xdmf`: the files as a time series, in XDMF version 2, which ParaView and VisIt read.

use super::rest::Rest;
use super::{PROGRAM, aside};
use crate::error::Result;
use crate::grid::{Clock, Geometry};
use crate::math::Precision;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const GRID_START: &str = "<Grid Name=\"step ";
const GRID_END: &str = "</Grid>\n";
const FOOTER: &str = "</Grid>\n</Domain>\n</Xdmf>\n";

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

/// The step and the text of each entry of an index, whose file is still there.
fn entries(path: &Path) -> Vec<(u64, String)> {
    let entry = |text: &str| {
        let grid = text.split_once(GRID_END)?.0;
        let file = grid.split_once("Format=\"HDF\">")?.1.split_once(':')?.0;
        let step = grid.split_once('"')?.0.parse().ok()?;
        path.with_file_name(file).exists().then(|| (step, [GRID_START, grid, GRID_END].concat()))
    };
    std::fs::read_to_string(path).unwrap_or_default().split(GRID_START).skip(1).filter_map(entry).collect()
}

fn write<'a>(path: &Path, entries: impl Iterator<Item = &'a String>) -> Result<()> {
    aside::write(path, [header(), entries.map(String::as_str).collect(), FOOTER.into()].concat())
}

/// Takes the snapshots after `step` off an index.
pub fn cut_back(path: &Path, step: u64) -> Result<()> {
    write(path, entries(path).iter().filter(|(own, _)| *own <= step).map(|(_, text)| text))
}

pub struct Xdmf {
    path: PathBuf,
    geometry: Geometry,
    precision: Precision,
    fields: Vec<String>,
    /// By step.
    grids: BTreeMap<u64, String>,
    /// Whether the file lacks some of `grids`.
    behind: bool,
    /// The file is rewritten whole.
    rest: Rest,
}

impl Xdmf {
    /// Goes on with the index at `path`, if there is one.
    pub fn open(path: PathBuf, geometry: Geometry, precision: Precision, fields: Vec<String>) -> Self {
        let grids = entries(&path).into_iter().collect();
        Self { path, geometry, precision, fields, grids, behind: false, rest: Rest::over() }
    }

    /// Lists the snapshot at the path `snapshot`, which is relative so that the folder can move.
    pub fn add(&mut self, snapshot: &str, clock: Clock) -> Result<()> {
        self.grids.insert(clock.step, self.grid(snapshot, clock));
        self.behind = true;
        if self.rest.is_over() { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.behind) {
            self.rest.after(|| write(&self.path, self.grids.values()))?;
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
            r#"{GRID_START}{step}" GridType="Uniform">
  <Time Value="{time:?}"/>
  <Topology TopologyType="3DCoRectMesh" Dimensions="{points}"/>
  <Geometry GeometryType="ORIGIN_DXDYDZ">
    <DataItem Dimensions="3" NumberType="Float" Precision="8" Format="XML">{origin}</DataItem>
    <DataItem Dimensions="3" NumberType="Float" Precision="8" Format="XML">{spacing}</DataItem>
  </Geometry>
{attributes}{GRID_END}"#
        )
    }
}

fn slowest_first<T: std::fmt::Debug>([x, y, z]: [T; 3]) -> String {
    format!("{z:?} {y:?} {x:?}")
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
