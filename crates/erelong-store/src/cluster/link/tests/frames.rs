//! A frame counts only whole, once, in its place and on its own connection.

use super::super::error::Broken;
use super::super::frame::{Call, Frame, Kind, Seal};
use super::*;

fn seal(connection: u8) -> Seal {
    Seal::new([connection; 32].into())
}

fn request(id: u64) -> Frame {
    Call { id, purpose: Purpose::Vote as u8, expiry: 99 }.frame(Kind::Request, "for me".into())
}

async fn two_frames() -> [Vec<u8>; 2] {
    let (mut seal, mut frames) = (seal(1), [Vec::new(), Vec::new()]);
    for (id, bytes) in (1..).zip(&mut frames) {
        seal.write(bytes, &request(id), Some([7; 16])).await.unwrap();
    }
    frames
}

async fn read(seal: &mut Seal, mut bytes: &[u8]) -> Result<Frame, Broken> {
    seal.read(&mut bytes, || ()).await.map(|(frame, _)| frame)
}

fn is_forged(read: Result<Frame, Broken>) -> bool {
    matches!(read, Err(Broken::Refused(Refusal::Signature)))
}

#[tokio::test]
async fn no_bit_of_a_frame_can_be_changed() {
    let [first, _] = two_frames().await;
    assert_eq!(read(&mut seal(1), &first).await.unwrap(), request(1));
    for bit in 0..first.len() * 8 {
        let mut altered = first.clone();
        altered[bit / 8] ^= 1 << (bit % 8);
        assert!(read(&mut seal(1), &altered).await.is_err(), "bit {bit}");
    }
}

#[tokio::test]
async fn a_frame_that_is_unsigned_repeated_early_or_from_another_connection_is_refused() {
    let [first, second] = two_frames().await;
    let unsigned = [&first[..first.len() - 32], &[0; 32]].concat();
    assert!(is_forged(read(&mut seal(1), &unsigned).await));
    assert!(is_forged(read(&mut seal(1), &second).await));
    assert!(is_forged(read(&mut seal(2), &first).await));

    let mut reader = seal(1);
    read(&mut reader, &first).await.unwrap();
    assert!(is_forged(read(&mut reader, &first).await));
}

#[tokio::test]
async fn a_length_over_the_limit_is_refused_before_its_body() {
    let [mut first, _] = two_frames().await;
    first[..4].copy_from_slice(&(BODY_BYTES_MAX as u32 + 1).to_le_bytes());
    assert!(is_forged(read(&mut seal(1), &first).await));
}
