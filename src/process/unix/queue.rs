//! Hands the CLIs' identities and copies of their pipes from the host to the reaper, through a socket's receive queue.
//!
//! A queued descriptor stays open after its sender dies, as long as any process holds the receiving socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;

use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::Pid;

use super::identity::ProcessIdentity;

/// The maximum number of processes, or of pipes, in one message.
const MAX_ITEMS_PER_MESSAGE: usize = 128;
const IDENTITY_BYTES: usize = 12;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_ITEMS_PER_MESSAGE));
/// The socket buffer size. The default on macOS fits only a few messages.
const BUFFER_BYTES: usize = 1 << 20;

/// The first byte of a message, which also ensures that it is never empty.
#[derive(Clone, Copy)]
enum MessageKind {
    Registered,
    /// The pipes belong to CLIs whose processes are not known yet.
    Starting,
}

pub struct HandoffQueue {
    sender: UnixDatagram,
    receiver: UnixDatagram,
    message_count: usize,
}

#[derive(Default)]
pub struct HandoffContents {
    pub processes: Vec<ProcessIdentity>,
    pub pipes: Vec<OwnedFd>,
    /// The inode numbers of those `pipes` whose CLI is not in `processes`.
    pub starting_pipe_inodes: Vec<u64>,
}

impl HandoffQueue {
    pub fn new() -> io::Result<Self> {
        let (sender, receiver) = UnixDatagram::pair()?;
        net::sockopt::set_socket_send_buffer_size(&sender, BUFFER_BYTES).ok();
        net::sockopt::set_socket_recv_buffer_size(&receiver, BUFFER_BYTES).ok();
        Ok(Self { sender, receiver, message_count: 0 })
    }

    pub fn get_receiver_fd(&self) -> BorrowedFd<'_> {
        self.receiver.as_fd()
    }

    /// Enqueues the new contents before discarding the old, so the queue is complete whenever the host dies.
    pub fn replace_contents(
        &mut self,
        processes: &[ProcessIdentity],
        pipes: &[BorrowedFd],
        starting_pipes: &[BorrowedFd],
    ) -> io::Result<()> {
        let stale_count = self.message_count;
        let send_result = processes
            .chunks(MAX_ITEMS_PER_MESSAGE)
            .try_for_each(|processes| self.send_message(MessageKind::Registered, processes, &[]))
            .and_then(|()| self.send_pipes(MessageKind::Registered, pipes))
            .and_then(|()| self.send_pipes(MessageKind::Starting, starting_pipes));
        for _ in 0..stale_count {
            self.discard_oldest()?;
            self.message_count -= 1;
        }
        send_result
    }

    fn send_pipes(&mut self, kind: MessageKind, pipes: &[BorrowedFd]) -> io::Result<()> {
        pipes.chunks(MAX_ITEMS_PER_MESSAGE).try_for_each(|pipes| self.send_message(kind, &[], pipes))
    }

    fn send_message(
        &mut self,
        kind: MessageKind,
        processes: &[ProcessIdentity],
        pipes: &[BorrowedFd],
    ) -> io::Result<()> {
        let mut bytes = vec![kind as u8];
        for process in processes {
            bytes.extend(process.pid.as_raw_pid().to_ne_bytes());
            bytes.extend(process.start_time.to_ne_bytes());
        }
        let mut control_buffer = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut control_buffer);
        if !pipes.is_empty() {
            control.push(SendAncillaryMessage::ScmRights(pipes));
        }
        net::sendmsg(&self.sender, &[IoSlice::new(&bytes)], &mut control, SendFlags::DONTWAIT)?;
        self.message_count += 1;
        Ok(())
    }

    /// Linux closes the descriptors that do not fit in a read's control buffer. macOS leaks them, so there they are
    /// received and dropped.
    fn discard_oldest(&self) -> io::Result<()> {
        if cfg!(target_os = "macos") {
            return HandoffContents::default().receive_message(self.get_receiver_fd());
        }
        net::recv(&self.receiver, &mut [0], RecvFlags::DONTWAIT)?;
        Ok(())
    }
}

impl HandoffContents {
    pub fn from_receiver(receiver: BorrowedFd) -> Self {
        let mut contents = Self::default();
        while contents.receive_message(receiver).is_ok() {}
        contents
    }

    fn receive_message(&mut self, receiver: BorrowedFd) -> io::Result<()> {
        let mut bytes = [0; 1 + MAX_ITEMS_PER_MESSAGE * IDENTITY_BYTES];
        let mut control_buffer = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut control_buffer);
        let length =
            net::recvmsg(receiver, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::DONTWAIT)?.bytes;
        let initial_pipe_count = self.pipes.len();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(pipes) = message {
                self.pipes.extend(pipes);
            }
        }
        if bytes[0] == MessageKind::Starting as u8 {
            let statuses = self.pipes[initial_pipe_count..].iter().filter_map(|pipe| rustix::fs::fstat(pipe).ok());
            self.starting_pipe_inodes.extend(statuses.map(|status| status.st_ino));
        }
        // macOS lacks `MSG_CMSG_CLOEXEC`, so close-on-exec is set separately.
        for pipe in &self.pipes {
            rustix::io::fcntl_setfd(pipe, rustix::io::FdFlags::CLOEXEC).ok();
        }
        let records = bytes.get(1..length).ok_or(io::ErrorKind::UnexpectedEof)?;
        self.processes.extend(records.chunks_exact(IDENTITY_BYTES).filter_map(|record| {
            let pid = Pid::from_raw(i32::from_ne_bytes(*record.first_chunk()?))?;
            Some(ProcessIdentity { pid, start_time: u64::from_ne_bytes(*record.last_chunk()?) })
        }));
        Ok(())
    }
}
