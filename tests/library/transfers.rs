//! Packed reads and writes, against a model on the host.

use uberkernel::Region;

use crate::support::{embedded, own_buffer};

#[test]
fn any_set_of_slices_is_written_and_read_as_if_one_by_one() {
    let (engine, queue, _watchdog) = embedded(true);
    let mut rng = fastrand::Rng::with_seed(7);
    let lengths = [1, 7, 128, 1000, 4096, 300_000, 5, 640, 33, 2048, 12, 777];
    let ours: Vec<_> = lengths.iter().map(|&len| engine.buffer::<u8>(len).unwrap()).collect();
    let theirs: Vec<_> = lengths.iter().map(|&len| own_buffer(&queue, &vec![0u8; len])).collect();
    let mut model: Vec<Vec<u8>> = lengths.iter().chain(&lengths).map(|&len| vec![0; len]).collect();
    let region = |buffer: usize, range: std::ops::Range<usize>| match ours.get(buffer) {
        Some(buffer) => buffer.slice(range).unwrap().into(),
        None => Region::slice(&theirs[buffer - ours.len()], range).unwrap(),
    };
    for round in 0..60 {
        // Every other round may name a buffer twice, so that slices overlap.
        let mut pick = || {
            let buffers: Vec<usize> = if round % 2 == 0 {
                (0..24).filter(|_| rng.u8(..4) > 0).collect()
            } else {
                (0..round / 2).map(|_| rng.usize(..24)).collect()
            };
            let slice = |buffer: usize| {
                let (len, mut ends) = (lengths[buffer % 12], [0; 2]);
                ends.fill_with(|| rng.usize(..=len));
                (buffer, if rng.bool() { 0..len } else { ends[0].min(ends[1])..ends[0].max(ends[1]) })
            };
            buffers.into_iter().map(slice).collect::<Vec<_>>()
        };
        let (writes, reads) = (pick(), pick());
        let data: Vec<Vec<u8>> = writes.iter().map(|(_, range)| range.clone().map(|_| rng.u8(..)).collect()).collect();
        writes
            .iter()
            .zip(&data)
            .for_each(|((buffer, range), bytes)| model[*buffer][range.clone()].copy_from_slice(bytes));
        let pieces =
            writes.iter().zip(&data).map(|((buffer, range), bytes)| (region(*buffer, range.clone()), &bytes[..]));
        let written = engine.enqueue_write_many(pieces, &[]).unwrap();
        drop(data);
        let pending = engine
            .enqueue_read_many(reads.iter().map(|(buffer, range)| region(*buffer, range.clone())), &[written])
            .unwrap();
        pending.event().wait_for().unwrap();
        let packed = pending.wait().unwrap();
        for (index, (buffer, range)) in reads.into_iter().enumerate() {
            assert!(packed.get::<u8>(index).unwrap() == &model[buffer][range], "round {round}, buffer {buffer}");
        }
    }
    assert!(ours.iter().zip(&model).all(|(buffer, expected)| buffer.read().unwrap() == *expected));
}

#[test]
fn pinned_transfers_are_filled_and_read_in_place_again_and_again() {
    let (engine, queue, _watchdog) = embedded(false);
    let ours = engine.buffer_from(&[9u32; 40_000]).unwrap();
    // So many of the caller's are spread and gathered by a kernel.
    let theirs: Vec<_> = (1..10).map(|len| own_buffer(&queue, &vec![9u32; len])).collect();
    let regions = || theirs.iter().map(Region::from).chain([ours.slice(5..).unwrap().into()]);
    let (mut up, mut down) = (engine.pinned_write(regions()).unwrap(), engine.pinned_read(regions()).unwrap());
    assert_eq!(up.wait().unwrap().get::<u32>(2).unwrap(), [0; 3]);
    for round in 0..4 {
        (0..10).for_each(|index| up.get_mut(index).unwrap().fill(100 * round + index as u32));
        let sent = up.enqueue_after(&[]).unwrap();
        // This waits for the copy, and so changes nothing on the device.
        up.get_mut(9).unwrap().fill(7u32);
        drop(down.enqueue_after(&[sent]).unwrap());
        let values = down.wait().unwrap();
        for (index, len) in (1..10).chain([39_995]).enumerate() {
            assert!(values.get::<u32>(index).unwrap() == vec![100 * round + index as u32; len], "{round}, {index}");
        }
    }
    assert_eq!(ours.read().unwrap()[4..6], [9, 309]);
    assert_eq!(up.get_mut::<f32>(9).unwrap_err().to_string(), "buffer 9 of the transfer does not hold float values");
    assert_eq!(up.get_mut::<u32>(10).unwrap_err().to_string(), "there is no buffer 10 among the 10 of the transfer");
}
