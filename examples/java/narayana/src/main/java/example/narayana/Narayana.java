package example.narayana;

import com.arjuna.ats.arjuna.common.CoreEnvironmentBeanException;
import com.arjuna.ats.arjuna.common.ObjectStoreEnvironmentBean;
import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.common.jtaPropertyManager;
import com.arjuna.common.internal.util.propertyservice.BeanPopulator;
import jakarta.jms.XAConnectionFactory;
import jakarta.transaction.TransactionManager;
import java.util.List;
import javax.sql.XADataSource;
import org.jboss.narayana.jta.jms.JmsXAResourceRecoveryHelper;

/** Sets up the transaction manager and its recovery. */
public final class Narayana {
  /** The node id. Recovery rolls back its unlogged branches, so no other process may use it. */
  private static final String NODE = "orders-1";

  private Narayana() {}

  /**
   * Starts the transaction manager. {@code logDirectory} holds the commit decisions, so it must be
   * as durable as the queues and the database.
   */
  public static TransactionManager start(String logDirectory) throws CoreEnvironmentBeanException {
    arjPropertyManager.getCoreEnvironmentBean().setNodeIdentifier(NODE);
    jtaPropertyManager.getJTAEnvironmentBean().setXaRecoveryNodes(List.of(NODE));
    arjPropertyManager.getObjectStoreEnvironmentBean().setObjectStoreDir(logDirectory);
    for (String store : List.of("communicationStore", "stateStore")) {
      BeanPopulator.getNamedInstance(ObjectStoreEnvironmentBean.class, store)
          .setObjectStoreDir(logDirectory);
    }
    // Recovery runs in this process, so it needs no socket to query a transaction's status.
    arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
    return com.arjuna.ats.jta.TransactionManager.transactionManager();
  }

  /**
   * Completes the branches that a crash left in doubt, then scans every two minutes until
   * terminated.
   */
  public static RecoveryManager recover(XAConnectionFactory queues, XADataSource database) {
    // A scan has two passes. With these settings, the second also rolls back undecided branches.
    recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryBackoffPeriod(1);
    jtaPropertyManager.getJTAEnvironmentBean().setOrphanSafetyInterval(500);

    RecoveryManager.delayRecoveryManagerThread();
    RecoveryManager recovery = RecoveryManager.manager();
    XARecoveryModule module = XARecoveryModule.getRegisteredXARecoveryModule();
    module.addXAResourceRecoveryHelper(new JmsXAResourceRecoveryHelper(queues));
    module.addXAResourceRecoveryHelper(new DatabaseRecovery(database));
    recovery.scan();
    recovery.startRecoveryManagerThread();
    return recovery;
  }
}
