//! Formats one frame of a dump in the styles `atom`, `custom` and `xyz`.

use super::ordered::OrderedWriter;
use super::{DumpFrame, DumpLength, DumpSettings, DumpStyle, PrintfFormat, PrintfValue};
use crate::domain::Cell;
use crate::error::Result;

/// Writes the frame with which the dump reaches this `length`.
pub fn write_frame(
    writer: &mut OrderedWriter,
    settings: &DumpSettings,
    frame: &DumpFrame,
    length: DumpLength,
) -> Result<()> {
    if settings.header {
        writer.put(header(settings, frame, length.atoms, length.frames == 1)?);
    }
    write_rows(writer, settings, frame)
}

/// The lines before the rows of a frame with this number of `atoms`.
fn header(settings: &DumpSettings, frame: &DumpFrame, atoms: u64, first_of_file: bool) -> Result<String> {
    let (step, time) = (frame.step, PrintfValue::Float(frame.time));
    if settings.style == DumpStyle::Xyz {
        let time = if settings.time { PrintfFormat::new(" Time: %.6f")?.text(time) } else { String::new() };
        return Ok(format!("{atoms}\n Atoms. Timestep: {step}{time}\n"));
    }
    let mut text = String::new();
    if let Some(units) = settings.units.filter(|_| first_of_file) {
        text += &format!("ITEM: UNITS\n{units}\n");
    }
    if settings.time {
        text += &PrintfFormat::new("ITEM: TIME\n%.16g\n")?.text(time);
    }
    let (bounds, columns) = (bounds(&frame.atoms.cell)?, settings.columns());
    let names = columns.iter().map(|column| column.name()).collect::<Vec<_>>().join(" ");
    Ok(format!("{text}ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{atoms}\n{bounds}ITEM: ATOMS {names}\n"))
}

/// The item `BOX BOUNDS`. For a triclinic cell it has the bounds of the orthogonal box around it, each with one tilt.
fn bounds(cell: &Cell) -> Result<String> {
    let (format, edges) = (PrintfFormat::new("%.16e")?, cell.edges());
    let faces = cell.periodic.map(|periodic| if periodic { "pp" } else { "ff" }).join(" ");
    let mut text = format!("ITEM: BOX BOUNDS {}{faces}\n", cell.tilt.map_or("", |_| "xy xz yz "));
    for axis in 0..3 {
        let overhang = |side: fn(f64, f64) -> f64| edges[axis + 1..].iter().map(|e| side(e[axis], 0.0)).sum::<f64>();
        let ends = [cell.low[axis] + overhang(f64::min), cell.high[axis] + overhang(f64::max)];
        let numbers = ends.into_iter().chain(cell.tilt.map(|tilt| tilt[axis]));
        text += &(numbers.map(|number| format.text(PrintfValue::Float(number))).collect::<Vec<_>>().join(" ") + "\n");
    }
    Ok(text)
}

fn write_rows(writer: &mut OrderedWriter, settings: &DumpSettings, frame: &DumpFrame) -> Result<()> {
    let (host, columns, formats) = (&*frame.atoms, settings.columns(), settings.column_formats()?);
    let usual_element = |kind: usize| if settings.style == DumpStyle::Xyz { kind.to_string() } else { "C".into() };
    let elements = settings.elements.clone().unwrap_or_else(|| (1..=host.types()).map(usual_element).collect());
    writer.rows(host.atoms.len(), |index, text| {
        let (atom, mut extras) = (&host.atoms[index], frame.extras.iter());
        if !settings.group.has(atom) {
            return;
        }
        for (number, (column, format)) in columns.iter().zip(&formats).enumerate() {
            let extra = || PrintfValue::Float(extras.next().expect("each extra column has its values")[index]);
            format.write(column.value(host, atom, &elements).unwrap_or_else(extra), text);
            text.push(if number + 1 < columns.len() { b' ' } else { b'\n' });
        }
    });
    Ok(())
}
