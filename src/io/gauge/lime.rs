//! ILDG and SciDAC: LIME records, each a header of 144 bytes and a payload padded to 8.
//!
//! The XML of real files is often malformed, so values are found by their tags alone.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use super::checksum::{Checksum, pair};
use super::stream::Encoding;
use super::{GaugeFormat, Header, Parsed};
use crate::lattice::{Size, check_size, volume};

pub(super) const MAGIC: [u8; 4] = 0x4567_89ab_u32.to_be_bytes();
const HEADER: usize = 144;

/// The flags of the first and the last record of a message.
const BEGINS: u16 = 0x8000;
const ENDS: u16 = 0x4000;

/// Limits far above real files.
const LONGEST_XML: u64 = 1 << 16;
const MOST_RECORDS: usize = 10_000;

const FILE_XML: &str = "scidac-private-file-xml";
const RECORD_XML: &str = "scidac-private-record-xml";
const FORMAT_XML: &str = "ildg-format";
const CHECKSUM_XML: &str = "scidac-checksum";
const ILDG_DATA: &str = "ildg-binary-data";

/// The position and length of a binary record, and the texts that describe it, by type.
struct Data {
    start: u64,
    length: u64,
    texts: HashMap<String, Rc<str>>,
}

impl Data {
    fn value(&self, record: &str, tag: &str) -> Option<&str> {
        Some(self.texts.get(record)?.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0.trim())
    }

    /// SciDAC files may hold other fields too.
    fn is_gauge_field(&self) -> bool {
        let site_bytes = ["typesize", "datacount"].iter().try_fold(1u64, |product, tag| {
            product.checked_mul(self.value(RECORD_XML, tag)?.parse().ok()?)
        });
        let bytes = if self.value(RECORD_XML, "precision") == Some("D") { 576 } else { 288 };
        self.value(FORMAT_XML, "field").is_none_or(|field| field == "su3gauge")
            && site_bytes.is_none_or(|found| found == bytes)
    }

    /// The extents, if they are stated, and the same wherever they are.
    fn size(&self) -> Parsed<Option<Size>> {
        let ildg = ["lx", "ly", "lz", "lt"].iter().map(|tag| self.value(FORMAT_XML, tag)).collect();
        let scidac = self.value(FILE_XML, "dims").map(|dims| dims.split_whitespace().collect());
        let parse = |words: Option<Vec<&str>>| {
            words?.iter().map(|word| word.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
        };
        match [ildg, scidac].map::<_, Option<Size>>(parse) {
            [Some(one), Some(other)] if one != other => {
                Err(format!("it states two sizes, {one:?} and {other:?}").into())
            }
            [one, other] => Ok(one.or(other)),
        }
    }
}

fn binary_records(file: &File, end: u64) -> Parsed<Vec<Data>> {
    let (mut found, mut texts, mut position) = (Vec::<Data>::new(), HashMap::new(), 0);
    for _ in 0..MOST_RECORDS {
        if position >= end {
            return Ok(found);
        }
        let mut header = [0; HEADER];
        file.read_exact_at(&mut header, position)
            .map_err(|_| "truncated in the header of a LIME record")?;
        if header[..4] != MAGIC {
            return Err(format!("damaged: there is no LIME record at byte {position}").into());
        }
        let (start, length) =
            (position + HEADER as u64, u64::from_be_bytes(header.as_chunks().0[1]));
        let kind = String::from_utf8_lossy(
            header[16..].split(|&byte| byte == 0).next().unwrap_or_default(),
        );
        if length > end - start {
            return Err(format!(
                "truncated: the record {kind:?} has {} of its {length} bytes",
                end - start
            )
            .into());
        }
        if [ILDG_DATA, "scidac-binary-data"].contains(&&*kind) {
            found.push(Data { start, length, texts: texts.clone() });
            texts.remove(RECORD_XML);
        } else if [FILE_XML, RECORD_XML, FORMAT_XML, CHECKSUM_XML].contains(&&*kind) {
            let mut text = vec![0; length.min(LONGEST_XML) as usize];
            file.read_exact_at(&mut text, start)?;
            // A checksum follows its data, and all else comes before.
            let owner = found
                .last_mut()
                .filter(|_| kind == CHECKSUM_XML)
                .map_or(&mut texts, |data| &mut data.texts);
            owner.insert(kind.into_owned(), String::from_utf8_lossy(&text).into());
        }
        position = start + length.next_multiple_of(8);
    }
    Err(format!("it has more than {MOST_RECORDS} LIME records").into())
}

/// Reads the records of a file of `length` bytes. `given` serves if it states no size.
pub(super) fn read(file: &File, length: u64, given: Option<Size>) -> Parsed<Header> {
    let mut fields = binary_records(file, length)?;
    fields.retain(Data::is_gauge_field);
    let [data] = &fields[..] else {
        return Err(format!("it must hold one SU(3) gauge field, but has {}", fields.len()).into());
    };
    if !data.length.is_multiple_of(288) {
        return Err(format!(
            "not an SU(3) gauge field: {} bytes are no whole number of sites",
            data.length
        )
        .into());
    }
    let sites = format!(
        "{} sites in double precision or {} in single",
        data.length / 576,
        data.length / 288
    );
    let size = data.size()?.or(given).ok_or_else(|| {
        format!("it does not state its size, and has {sites}; give --size X,Y,Z,T")
    })?;
    check_size(size)?;
    let bytes = [4, 8].into_iter().find(|bytes| data.length == (72 * bytes * volume(size)) as u64);
    let bytes = bytes.ok_or_else(|| format!("its size is to be {size:?}, but it has {sites}"))?;
    let sum = |tag| u32::from_str_radix(data.value(CHECKSUM_XML, tag)?, 16).ok();
    let sums = data
        .texts
        .contains_key(CHECKSUM_XML)
        .then(|| sum("suma").zip(sum("sumb")).ok_or("its checksum is unreadable"));
    let checksum = sums.transpose()?.map(|(a, b)| (Checksum::Scidac, pair(a, b)));
    Ok(Header::new(
        GaugeFormat::Ildg,
        Encoding { start: data.start, ..Encoding::natural(size, 3, bytes, true) },
        checksum,
    ))
}

fn record_header(kind: &str, flags: u16, length: u64) -> Vec<u8> {
    let mut header = [
        &MAGIC[..],
        &1u16.to_be_bytes(),
        &flags.to_be_bytes(),
        &length.to_be_bytes(),
        kind.as_bytes(),
    ]
    .concat();
    header.resize(HEADER, 0);
    header
}

fn xml_record(kind: &str, flags: u16, body: &str) -> Vec<u8> {
    let text = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>{body}");
    let mut record = [record_header(kind, flags, text.len() as u64), text.into_bytes()].concat();
    record.resize(record.len().next_multiple_of(8), 0);
    record
}

/// What comes before the links, and after them.
pub(super) fn frame(encoding: &Encoding, checksum: u64) -> [Vec<u8>; 2] {
    let ([x, y, z, t], bits, link) = (encoding.size, 8 * encoding.bytes, encoding.link_bytes());
    let (letter, suma, sumb) =
        (if bits == 64 { 'D' } else { 'F' }, checksum >> 32, checksum as u32);
    let file = format!(
        "<scidacFile><version>1.1</version><spacetime>4</spacetime><dims>{x} {y} {z} {t} </dims><volfmt>0</volfmt></scidacFile>"
    );
    let record = format!(
        "<scidacRecord><version>1.1</version><date>unknown</date><recordtype>0</recordtype>\
         <datatype>QDP_{letter}3_ColorMatrix</datatype><precision>{letter}</precision><colors>3</colors>\
         <spins>1</spins><typesize>{link}</typesize><datacount>4</datacount></scidacRecord>"
    );
    let format = format!(
        "<ildgFormat xmlns=\"http://www.lqcd.org/ildg\"><version>1.0</version><field>su3gauge</field>\
         <precision>{bits}</precision><lx>{x}</lx><ly>{y}</ly><lz>{z}</lz><lt>{t}</lt></ildgFormat>"
    );
    let sums = format!(
        "<scidacChecksum><version>1.0</version><suma>{suma:x}</suma><sumb>{sumb:x}</sumb></scidacChecksum>"
    );
    let before = [
        xml_record(FILE_XML, BEGINS, &file),
        xml_record("scidac-file-xml", ENDS, "<title>lqflow</title>"),
        xml_record(RECORD_XML, BEGINS, &record),
        xml_record("scidac-record-xml", 0, "<info>SU(3) gauge field</info>"),
        xml_record(FORMAT_XML, 0, &format),
        record_header(ILDG_DATA, 0, encoding.length()),
    ];
    [before.concat(), xml_record(CHECKSUM_XML, ENDS, &sums)]
}
