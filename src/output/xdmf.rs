//! An index such as `run.xdmf`: snapshots as a time series, in XDMF version 2, which ParaView and VisIt read.

use super::throttle::Throttle;
use super::{FileRecord, FrameFormat, PROGRAM};
use crate::domain::Clock;
use crate::error::Result;
use crate::grid::{GridGeometry, Mapping};
use crate::math::formula::AXES;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

const GRID_START: &str = "<Grid Name=\"step ";
const GRID_END: &str = "</Grid>\n";
const FOOTER: &str = "</Grid>\n</Domain>\n</Xdmf>\n";

fn header() -> String {
    let collection = r#"<Grid Name="run" GridType="Collection" CollectionType="Temporal">"#;
    format!("<?xml version=\"1.0\"?>\n<!-- Written by {PROGRAM}. -->\n<Xdmf Version=\"2.0\">\n<Domain>\n{collection}\n")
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

fn write<'a>(record: &FileRecord, path: &Path, entries: impl Iterator<Item = &'a String>) -> Result<()> {
    record.write(path, [header(), entries.map(String::as_str).collect(), FOOTER.into()].concat())
}

/// Removes the snapshots after `step` from an index.
pub fn cut_back(record: &FileRecord, path: &Path, step: u64) -> Result<()> {
    write(record, path, entries(path).iter().filter(|(listed, _)| *listed <= step).map(|(_, text)| text))
}

pub struct Xdmf {
    path: PathBuf,
    frames: FrameFormat,
    /// The XML of each frame, by step.
    grids: BTreeMap<u64, String>,
    /// Whether the file lacks some of `grids`.
    is_stale: bool,
    /// Each update rewrites the whole file, so updates are throttled.
    throttle: Throttle,
}

impl Xdmf {
    /// Continues with the index at `path`, if there is one.
    pub fn open(path: PathBuf, frames: FrameFormat) -> Self {
        let mut grids = BTreeMap::new();
        grids.extend(entries(&path));
        Self { path, frames, grids, is_stale: false, throttle: Throttle::default() }
    }

    /// Lists the snapshot at the path `snapshot`, which is relative so that the folder can move.
    pub fn add(&mut self, record: &FileRecord, snapshot: &str, clock: Clock) -> Result<()> {
        self.grids.insert(clock.step, self.grid(snapshot, clock));
        self.is_stale = true;
        if self.throttle.is_open() { self.flush(record) } else { Ok(()) }
    }

    pub fn flush(&mut self, record: &FileRecord) -> Result<()> {
        if std::mem::take(&mut self.is_stale) {
            self.throttle.run(|| write(record, &self.path, self.grids.values()))?;
        }
        Ok(())
    }

    /// The XML of one frame. Every mesh is a 3D one, since viewers turn a 2D mesh into the plane of y and z.
    fn grid(&self, snapshot: &str, Clock { step, time, .. }: Clock) -> String {
        let FrameFormat { geometry, mapping, lattice, fields, precision, .. } = &self.frames;
        let GridGeometry { points, origin, spacing, .. } = lattice.geometry(geometry);
        let item = |size: &str, bytes: usize, format: &str, text: &str| {
            let attributes = format!(r#"Dimensions="{size}" NumberType="Float" Precision="{bytes}" Format="{format}""#);
            format!("    <DataItem {attributes}>{text}</DataItem>\n")
        };
        let size = slowest_first(points);
        let array = |name: &str| item(&size, precision.bytes(), "HDF", &format!("{snapshot}:/{name}"));
        let line = |axis: usize| match lattice.axes(geometry).contains(&axis) {
            true => item(&points[axis].to_string(), 8, "HDF", &format!("{snapshot}:/{}", AXES[axis])),
            false => item("1", 8, "XML", &format!("{:?}", self.frames.coordinates(axis)[0])),
        };
        let vector = |vector: [f64; 3]| item("3", 8, "XML", &slowest_first(vector));
        let (topology, kind, places) = match mapping {
            Mapping::Uniform => ("3DCoRectMesh", "ORIGIN_DXDYDZ", [origin, spacing].map(vector).concat()),
            Mapping::Stretched(_) => ("3DRectMesh", "VXVYVZ", [0, 1, 2].map(line).concat()),
            Mapping::Curved => ("3DSMesh", "X_Y_Z", AXES.map(array).concat()),
        };
        let attribute = |name: &String| {
            let name = html_escape::encode_double_quoted_attribute(name);
            let data = array(&name);
            format!("  <Attribute Name=\"{name}\" AttributeType=\"Scalar\" Center=\"Node\">\n{data}  </Attribute>\n")
        };
        let is_shown = |name: &&String| !(matches!(mapping, Mapping::Curved) && AXES.contains(&name.as_str()));
        let attributes: String = fields.iter().filter(is_shown).map(attribute).collect();
        format!(
            r#"{GRID_START}{step}" GridType="Uniform">
  <Time Value="{time:?}"/>
  <Topology TopologyType="{topology}" Dimensions="{size}"/>
  <Geometry GeometryType="{kind}">
{places}  </Geometry>
{attributes}{GRID_END}"#
        )
    }
}

fn slowest_first<T: std::fmt::Debug>([x, y, z]: [T; 3]) -> String {
    format!("{z:?} {y:?} {x:?}")
}
