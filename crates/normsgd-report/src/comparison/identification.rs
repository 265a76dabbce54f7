//! The picture of which weights are nonzero when.

use super::names::{clock_name, colour, member_name, method_name};
use super::verdict::target;
use crate::page::{Figure, Section};
use crate::plot::{Panel, raster};
use crate::table::{Cell, Table};
use crate::text::{counted, grouped};
use normsgd::compare::{Comparison, Picture};
use normsgd_io::Schema;

/// The methods' pictures in one SVG drawing, if the comparison has them.
pub fn identification_picture(found: &Comparison) -> Option<String> {
    found.picture.as_ref().map(|picture| raster(&panels(found, picture)))
}

pub fn section(found: &Comparison, schema: Option<&Schema>) -> Option<Section> {
    let picture = found.picture.as_ref()?;
    let (member, clock) = (member_name(found), clock_name(found));
    let figure =
        |((panel, rows), results): ((Panel, &Vec<Vec<bool>>), &normsgd::compare::Results)| {
            let epochs = results.traces[0]
                .records
                .iter()
                .map(|record| format!("{clock} {:.3}", record.epoch));
            let headings =
                [if schema.is_some() { "feature" } else { member }, "output", "in the optimum"]
                    .map(String::from)
                    .into_iter()
                    .chain(epochs);
            let rows = picture.weights.iter().zip(rows).enumerate().map(
                |(row, (&(column, output), flags))| {
                    let feature =
                        schema.map_or(column.to_string(), |schema| schema.features.name(column));
                    let flags = [row < picture.kept].into_iter().chain(flags.iter().copied());
                    let flags = flags.map(|flag| Cell::text(if flag { "1" } else { "0" }));
                    [feature, output.to_string()].map(Cell::text).into_iter().chain(flags).collect()
                },
            );
            let title = format!("Nonzero {member}s of {}", panel.title);
            Figure::new(&title, raster(&[panel]), &Table::new(headings, rows))
        };
    let figures = panels(found, picture).into_iter().zip(&picture.nonzero).zip(&found.methods);
    let some = |shown: usize, all: usize| match shown == all {
        true => format!("the {}", counted(all, member)),
        false => format!("an even sample of {shown} of the {} {member}s", grouped(all)),
    };
    let text = format!(
        "Each row is a {member}, filled wherever it is nonzero, at {} snapshots of the run \
         with the median size. Above: {} that {} keeps, the largest first. Below: {} that it drops but some method used. A method \
         has settled once the top is full and the bottom is empty.",
        found.methods[0].traces[0].records.len(),
        some(picture.kept, found.optimum.structure),
        target(found),
        some(picture.weights.len() - picture.kept, picture.strays),
    );
    let section = Section::new(
        if member == "weight" { "Which weights are nonzero" } else { "Which members are nonzero" },
        text,
    );
    Some(Section { figures: figures.map(figure).collect(), ..section })
}

fn panels<'a>(found: &Comparison, picture: &'a Picture) -> Vec<Panel<'a>> {
    let panels = found.methods.iter().zip(&picture.nonzero).map(|(results, rows)| {
        let size = results.best().typical_end().map_or(0, |end| end.structure);
        let (size, optimum) = (counted(size, member_name(found)), grouped(found.optimum.structure));
        Panel {
            title: method_name(results),
            subtitle: format!("ends with {size}; {} has {optimum}", target(found)),
            colour: colour(results),
            length: (found.epochs, format!("{}s", clock_name(found))),
            bands: rows.split_at(picture.kept).into(),
        }
    });
    panels.collect()
}
