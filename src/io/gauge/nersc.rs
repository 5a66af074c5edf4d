//! NERSC: lines of `KEY = value` between `BEGIN_HEADER` and `END_HEADER`, then the links.

use std::collections::HashMap;

use super::checksum::Checksum;
use super::stream::Encoding;
use super::{GaugeFormat, Header, Parsed, Saving};
use crate::theory::Boundary;

pub(super) const MAGIC: &[u8] = b"BEGIN_HEADER";

/// What single precision, or a sum in it, can do to an average.
const ROUNDING: f64 = 1e-5;

/// Reads the header at the `start` of a file.
pub(super) fn read(start: &[u8]) -> Parsed<Header> {
    let (mut keys, mut length) = (HashMap::new(), 0);
    let mut lines = start.split_inclusive(|&byte| byte == b'\n');
    loop {
        let line = lines.next().ok_or("the header has no END_HEADER")?;
        length += line.len() as u64;
        let line = String::from_utf8_lossy(line);
        if line.trim() == "END_HEADER" {
            break;
        }
        if let Some((key, value)) =
            line.split_once('=').filter(|(_, value)| !value.trim().is_empty())
        {
            keys.entry(key.trim().to_owned()).or_insert_with(|| value.trim().to_owned());
        }
    }

    let required = |key: &str| keys.get(key).ok_or_else(|| format!("the header has no {key}"));
    let mut size = [0; 4];
    for (d, extent) in size.iter_mut().enumerate() {
        let key = format!("DIMENSION_{}", d + 1);
        *extent = required(&key)?.parse().map_err(|_| format!("{key} is not a whole number"))?;
    }
    let rows = match required("DATATYPE")?.as_str() {
        "4D_SU3_GAUGE" => 2,
        "4D_SU3_GAUGE_3x3" => 3,
        other => return Err(format!("DATATYPE {other} is not an SU(3) gauge field").into()),
    };
    let (bytes, byte_orders): (_, &[bool]) =
        match keys.get("FLOATING_POINT").map_or("IEEE32BIG", String::as_str) {
            "IEEE32BIG" => (4, &[true]),
            "IEEE64BIG" => (8, &[true]),
            "IEEE32LITTLE" => (4, &[false]),
            "IEEE64LITTLE" => (8, &[false]),
            "IEEE32" => (4, &[true, false]),
            "IEEE64" => (8, &[true, false]),
            other => return Err(format!("unknown FLOATING_POINT {other}").into()),
        };
    let checksum =
        keys.get("CHECKSUM").map(|hex| u32::from_str_radix(hex.trim_start_matches("0x"), 16));
    let checksum =
        checksum.transpose().map_err(|_| "CHECKSUM is not a 32-bit hexadecimal number")?;
    let average = |key: &str| {
        let parse = |text: &String| {
            let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
            let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
            let last_digit = 10f64.powf(exponent.parse::<f64>()? - decimals as f64);
            text.parse().map(|value| (value, ROUNDING.max(last_digit)))
        };
        keys.get(key).map(parse).transpose().map_err(|_| format!("{key} is not a number"))
    };
    let encoding = |&big_endian| Encoding {
        start: length,
        ..Encoding::natural(size, rows, bytes, big_endian)
    };
    Ok(Header {
        format: GaugeFormat::Nersc,
        encodings: byte_orders.iter().map(encoding).collect(),
        checksum: checksum.map(|sum| (Checksum::Nersc, sum.into())),
        averages: [average("PLAQUETTE")?, average("LINK_TRACE")?],
        open: false,
    })
}

pub(super) fn header(
    encoding: &Encoding,
    checksum: u64,
    [plaquette, link_trace]: [f64; 2],
    saving: &Saving,
) -> Vec<u8> {
    let ([x, y, z, t], bits, step) = (encoding.size, 8 * encoding.bytes, saving.step);
    let in_time = if saving.boundary == Boundary::Open { "OPEN" } else { "PERIODIC" };
    let text = format!(
        "BEGIN_HEADER\nHDR_VERSION = 1.0\nDATATYPE = 4D_SU3_GAUGE_3x3\nSTORAGE_FORMAT = 1.0\n\
         DIMENSION_1 = {x}\nDIMENSION_2 = {y}\nDIMENSION_3 = {z}\nDIMENSION_4 = {t}\n\
         LINK_TRACE = {link_trace:.15}\nPLAQUETTE = {plaquette:.15}\n\
         BOUNDARY_1 = PERIODIC\nBOUNDARY_2 = PERIODIC\nBOUNDARY_3 = PERIODIC\nBOUNDARY_4 = {in_time}\n\
         CHECKSUM = {checksum:x}\nENSEMBLE_ID = lqflow\nSEQUENCE_NUMBER = {step}\nCREATOR = lqflow\n\
         FLOATING_POINT = IEEE{bits}BIG\nEND_HEADER\n"
    );
    text.into_bytes()
}
