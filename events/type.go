package events

import "fmt"

// Type identifies a kind of event. The numbers are stored: never reuse one.
type Type uint8

// Each kind of entity has a range of its own.
const (
	TypeModuleLoaded  Type = 1
	TypeModuleEntered Type = 2
	TypeModuleFailed  Type = 3

	TypeJournalRecovered Type = 8

	TypeJobSubmitted      Type = 16
	TypeJobStepStarted    Type = 17
	TypeJobStepDone       Type = 18
	TypeJobStepFailed     Type = 19
	TypeJobWaiting        Type = 20
	TypeJobUndoStarted    Type = 21
	TypeJobUndone         Type = 22
	TypeJobAbortRequested Type = 23
	TypeJobInterrupted    Type = 24
	TypeJobPaused         Type = 25
	TypeJobResumed        Type = 26
	TypeJobRetried        Type = 27
	TypeJobEnded          Type = 28
	TypeJobMessage        Type = 29

	TypeScheduleAnchored Type = 48
	TypeScheduleFired    Type = 49
	TypeSchedulePaused   Type = 50
	TypeScheduleResumed  Type = 51

	TypeProfileSet     Type = 56
	TypeProfileDeleted Type = 57
	TypeDatasetSet     Type = 58
	TypeDatasetDeleted Type = 59
	TypeSettingsLoaded Type = 60

	TypeUserSet      Type = 64
	TypeUserDeleted  Type = 65
	TypeRoleSet      Type = 66
	TypeRoleDeleted  Type = 67
	TypeTokenIssued  Type = 68
	TypeTokenRevoked Type = 69

	TypeSnapshotHeld      Type = 72
	TypeSnapshotReleased  Type = 73
	TypeSnapshotForgotten Type = 74

	TypeFeedReset          Type = 96
	TypeCheckpointRecorded Type = 97
	TypeTransferStarted    Type = 98
	TypeTransferProgressed Type = 99
	TypeCheckpointReleased Type = 100

	TypeWatchdogArmed    Type = 104
	TypeWatchdogFired    Type = 105
	TypeWatchdogReleased Type = 106

	TypeHostIdentified   Type = 120
	TypeInvitationIssued Type = 121
	TypeInvitationEnded  Type = 122
	TypeHostPaired       Type = 123
	TypeHostUnpaired     Type = 124
	TypeHostReported     Type = 125
	TypeSystemListed     Type = 126
	TypeHostForgotten    Type = 127
	TypeEpochEntered     Type = 128
	TypeHostTurned       Type = 129
	TypeSentJobAccepted  Type = 130

	TypeReplicaPaused     Type = 144
	TypeReplicaResumed    Type = 145
	TypeReplicaHeld       Type = 146
	TypeReplicaApproved   Type = 147
	TypeReplicaProgressed Type = 148
	TypeReplicaRejoined   Type = 149
	TypeReplicaCounted    Type = 150

	TypeFileChanged       Type = 160
	TypeFileOpening       Type = 161
	TypeFileSynchronizing Type = 162
	TypeFileUpdating      Type = 163
	TypeFileSynchronized  Type = 164
	TypeFileUnsettled     Type = 165
	TypeFileInterrupted   Type = 166
	TypeFileRemoved       Type = 167
	TypeFilePassivated    Type = 168

	TypeDeliveryChanged Type = 176
	TypeVaultUpdated    Type = 177
	TypeVaultEjected    Type = 178
	TypeVaultAlarmed    Type = 179
	TypeRestoresAwaited Type = 180

	TypeIdentityChanged   Type = 200
	TypeIdentityForgotten Type = 201
	TypeHomeChanged       Type = 202
	TypeHomePermitted     Type = 203
	TypeBaseSeen          Type = 204
	TypeJobsQueued        Type = 205
	TypeDirectoryRead     Type = 206
)

type typeInfo struct {
	name string
	// schema rises whenever the payload's fields change. Its fields method
	// then consults coder.schema to go on reading the older events.
	schema uint8
	blank  func() Payload
}

var types = [256]typeInfo{
	TypeModuleLoaded:  {"module.loaded", 1, blank[ModuleLoaded]},
	TypeModuleEntered: {"module.entered", 1, blank[ModuleEntered]},
	TypeModuleFailed:  {"module.failed", 1, blank[ModuleFailed]},

	TypeJournalRecovered: {"journal.recovered", 1, blank[JournalRecovered]},

	TypeJobSubmitted:      {"job.submitted", 1, blank[JobSubmitted]},
	TypeJobStepStarted:    {"job.step-started", 1, blank[JobStepStarted]},
	TypeJobStepDone:       {"job.step-done", 1, blank[JobStepDone]},
	TypeJobStepFailed:     {"job.step-failed", 1, blank[JobStepFailed]},
	TypeJobWaiting:        {"job.waiting", 1, blank[JobWaiting]},
	TypeJobUndoStarted:    {"job.undo-started", 1, blank[JobUndoStarted]},
	TypeJobUndone:         {"job.undone", 1, blank[JobUndone]},
	TypeJobAbortRequested: {"job.abort-requested", 1, blank[JobAbortRequested]},
	TypeJobInterrupted:    {"job.interrupted", 1, blank[JobInterrupted]},
	TypeJobPaused:         {"job.paused", 1, blank[JobPaused]},
	TypeJobResumed:        {"job.resumed", 1, blank[JobResumed]},
	TypeJobRetried:        {"job.retried", 1, blank[JobRetried]},
	TypeJobEnded:          {"job.ended", 1, blank[JobEnded]},
	TypeJobMessage:        {"job.message", 1, blank[JobMessage]},

	TypeScheduleAnchored: {"schedule.anchored", 1, blank[ScheduleAnchored]},
	TypeScheduleFired:    {"schedule.fired", 2, blank[ScheduleFired]},
	TypeSchedulePaused:   {"schedule.paused", 1, blank[SchedulePaused]},
	TypeScheduleResumed:  {"schedule.resumed", 1, blank[ScheduleResumed]},

	TypeProfileSet:     {"profile.set", 1, blank[ProfileSet]},
	TypeProfileDeleted: {"profile.deleted", 1, blank[ProfileDeleted]},
	TypeDatasetSet:     {"dataset.set", 1, blank[DatasetSet]},
	TypeDatasetDeleted: {"dataset.deleted", 1, blank[DatasetDeleted]},
	TypeSettingsLoaded: {"settings.loaded", 1, blank[SettingsLoaded]},

	TypeUserSet:      {"user.set", 1, blank[UserSet]},
	TypeUserDeleted:  {"user.deleted", 1, blank[UserDeleted]},
	TypeRoleSet:      {"role.set", 1, blank[RoleSet]},
	TypeRoleDeleted:  {"role.deleted", 1, blank[RoleDeleted]},
	TypeTokenIssued:  {"token.issued", 1, blank[TokenIssued]},
	TypeTokenRevoked: {"token.revoked", 1, blank[TokenRevoked]},

	TypeSnapshotHeld:      {"snapshot.held", 1, blank[SnapshotHeld]},
	TypeSnapshotReleased:  {"snapshot.released", 1, blank[SnapshotReleased]},
	TypeSnapshotForgotten: {"snapshot.forgotten", 1, blank[SnapshotForgotten]},

	TypeFeedReset:          {"feed.reset", 1, blank[FeedReset]},
	TypeCheckpointRecorded: {"feed.checkpoint-recorded", 1, blank[CheckpointRecorded]},
	TypeTransferStarted:    {"feed.transfer-started", 1, blank[TransferStarted]},
	TypeTransferProgressed: {"feed.transfer-progressed", 1, blank[TransferProgressed]},
	TypeCheckpointReleased: {"feed.checkpoint-released", 1, blank[CheckpointReleased]},

	TypeWatchdogArmed:    {"watchdog.armed", 1, blank[WatchdogArmed]},
	TypeWatchdogFired:    {"watchdog.fired", 1, blank[WatchdogFired]},
	TypeWatchdogReleased: {"watchdog.released", 1, blank[WatchdogReleased]},

	TypeHostIdentified:   {"host.identified", 1, blank[HostIdentified]},
	TypeInvitationIssued: {"invitation.issued", 1, blank[InvitationIssued]},
	TypeInvitationEnded:  {"invitation.ended", 1, blank[InvitationEnded]},
	TypeHostPaired:       {"host.paired", 1, blank[HostPaired]},
	TypeHostUnpaired:     {"host.unpaired", 1, blank[HostUnpaired]},
	TypeHostReported:     {"host.reported", 1, blank[HostReported]},
	TypeSystemListed:     {"system.listed", 1, blank[SystemListed]},
	TypeHostForgotten:    {"host.forgotten", 1, blank[HostForgotten]},
	TypeEpochEntered:     {"epoch.entered", 1, blank[EpochEntered]},
	TypeHostTurned:       {"host.turned", 1, blank[HostTurned]},
	TypeSentJobAccepted:  {"host.job-accepted", 1, blank[SentJobAccepted]},

	TypeReplicaPaused:     {"replica.paused", 1, blank[ReplicaPaused]},
	TypeReplicaResumed:    {"replica.resumed", 1, blank[ReplicaResumed]},
	TypeReplicaHeld:       {"replica.held", 1, blank[ReplicaHeld]},
	TypeReplicaApproved:   {"replica.approved", 1, blank[ReplicaApproved]},
	TypeReplicaProgressed: {"replica.progressed", 1, blank[ReplicaProgressed]},
	TypeReplicaRejoined:   {"replica.rejoined", 1, blank[ReplicaRejoined]},
	TypeReplicaCounted:    {"replica.counted", 1, blank[ReplicaCounted]},

	TypeFileChanged:       {"file.changed", 1, blank[FileChanged]},
	TypeFileOpening:       {"file.opening", 1, blank[FileOpening]},
	TypeFileSynchronizing: {"file.synchronizing", 1, blank[FileSynchronizing]},
	TypeFileUpdating:      {"file.updating", 1, blank[FileUpdating]},
	TypeFileSynchronized:  {"file.synchronized", 1, blank[FileSynchronized]},
	TypeFileUnsettled:     {"file.unsettled", 1, blank[FileUnsettled]},
	TypeFileInterrupted:   {"file.interrupted", 1, blank[FileInterrupted]},
	TypeFileRemoved:       {"file.removed", 1, blank[FileRemoved]},
	TypeFilePassivated:    {"file.passivated", 1, blank[FilePassivated]},

	TypeDeliveryChanged: {"delivery.changed", 1, blank[DeliveryChanged]},
	TypeVaultUpdated:    {"vault.updated", 1, blank[VaultUpdated]},
	TypeVaultEjected:    {"vault.ejected", 1, blank[VaultEjected]},
	TypeVaultAlarmed:    {"vault.alarmed", 1, blank[VaultAlarmed]},
	TypeRestoresAwaited: {"rebuild.restores-awaited", 1, blank[RestoresAwaited]},

	TypeIdentityChanged:   {"identity.changed", 1, blank[IdentityChanged]},
	TypeIdentityForgotten: {"identity.forgotten", 1, blank[IdentityForgotten]},
	TypeHomeChanged:       {"home.changed", 1, blank[HomeChanged]},
	TypeHomePermitted:     {"home.permitted", 1, blank[HomePermitted]},
	TypeBaseSeen:          {"home.base-seen", 1, blank[BaseSeen]},
	TypeJobsQueued:        {"identity.jobs-queued", 1, blank[JobsQueued]},
	TypeDirectoryRead:     {"directory.read", 1, blank[DirectoryRead]},
}

func blank[T any, P interface {
	*T
	Payload
}]() Payload {
	return P(new(T))
}

// Schema is the version of the type's fields that this build writes, and the
// newest that it reads.
func (t Type) Schema() uint8 { return types[t].schema }

func (t Type) String() string {
	if types[t].name == "" {
		return fmt.Sprintf("type %d", uint8(t))
	}
	return types[t].name
}

// Types lists every type of event.
func Types() (all []Type) {
	for number := range types {
		if types[number].blank != nil {
			all = append(all, Type(number))
		}
	}
	return all
}

var typesByName = func() map[string]Type {
	byName := map[string]Type{}
	for _, kind := range Types() {
		byName[kind.String()] = kind
	}
	return byName
}()

// TypeNamed returns the type whose String is name.
func TypeNamed(name string) (kind Type, known bool) {
	kind, known = typesByName[name]
	return kind, known
}
